#include "stage.h"

enum { STEP = 1, FORBIDDEN = 9 };

// A client, and what it has seen.
typedef struct {
    TksLockstep *room;
    bool joined, ended, saw_loading, saw_loadout, saw_start, saw_monster, saw_leave, took_over;
    TksEndReason end;
    TksSkippedInput skipped;
    TksAgreement agreement;
    size_t dissenters, inputs, monster_hosts;
    uint32_t frames, last_frame;
    uint64_t sum;
} Client;

static Client join(const char *token) {
    Client client = {0};
    OK(tks_lockstep_join(token, "1.0", NULL, &client.room));
    return client;
}

static const TksLockstepState *state_of(const Client *client) {
    const TksLockstepState *state;
    OK(tks_lockstep_state(client->room, &state));
    return state;
}

static bool hosts(const Client *client, TksActor actor) {
    TksBool answer;
    OK(tks_lockstep_hosts(client->room, &actor, &answer));
    return answer;
}

static void note_event(Client *client, const TksLockstepEvent *event) {
    switch (event->kind) {
    case TKS_LOCKSTEP_EVENT_JOINED:
        CHECK(!strcmp(event->joined.game_version, "1.0") && event->joined.frame_hz == 120);
        CHECK(event->joined.monster_groups == 5 && event->joined.seats_count >= 2);
        CHECK(event->joined.seats[1].player == BIG && event->joined.seats[1].zone == 1);
        client->joined = true;
        break;
    case TKS_LOCKSTEP_EVENT_LOBBY:
        client->saw_loading |= event->lobby.seats[0].ready && event->lobby.seats[1].percent == 40;
        break;
    case TKS_LOCKSTEP_EVENT_LOADOUT:
        client->saw_loadout |= event->loadout.seat == 0 && holds(event->loadout.payload, "axe");
        break;
    case TKS_LOCKSTEP_EVENT_INPUT_SKIPPED:
        client->skipped = event->input_skipped;
        break;
    case TKS_LOCKSTEP_EVENT_ENDED:
        client->ended = true;
        client->end = event->ended.reason;
    }
}

static void note_frame(Client *client, const TksFrame *frame) {
    CHECK(frame->index == ++client->frames && frame->time_us == frame->index * 1000000ull / 120);
    CHECK(frame->step_us / 10 == 833 && frame->checked == (frame->index % 30 == 0));
    client->sum = client->sum * 31 + frame->seed;
    for (size_t i = 0; i < frame->inputs_count; i++) {
        TksFrameInput input = frame->inputs[i];
        CHECK(input.kind == STEP && holds(input.data, "go"));
        CHECK(input.actor.is_monster || input.actor.id == input.sender || client->took_over);
        client->saw_monster |= input.actor.is_monster;
        client->inputs++;
    }
    for (size_t i = 0; i < frame->events_count; i++) {
        const TksFrameEvent *event = frame->events[i];
        switch (event->kind) {
        case TKS_FRAME_EVENT_START:
            client->saw_start = event->start.loadouts[1].seat == 1 && holds(event->start.loadouts[1].payload, "bow");
            break;
        case TKS_FRAME_EVENT_MONSTER_HOST:
            client->monster_hosts += event->monster_host.has_host && event->monster_host.group < 5;
            break;
        case TKS_FRAME_EVENT_PRESENCE:
            client->saw_leave |= event->presence.seat == 1 && event->presence.presence == TKS_PRESENCE_LEFT;
            break;
        case TKS_FRAME_EVENT_CHARACTER_HOST:
            client->took_over |= event->character_host.seat == 1 && event->character_host.has_host;
            break;
        case TKS_FRAME_EVENT_VERDICT:
            CHECK(event->verdict.stored && holds(event->verdict.result, "won"));
            client->agreement = event->verdict.agreement;
            client->dissenters = event->verdict.dissenters_count == 1 ? event->verdict.dissenters[0] : 0;
        }
    }
}

// Seat 2 gets everything wrong.
static void report(Client *client, const TksFrame *frame) {
    bool wrong = state_of(client)->seat == 2;
    if (frame->checked) {
        OK(tks_lockstep_report_fact(client->room, 7, wrong ? BIG : 1));
        OK(tks_lockstep_report_checksum(client->room, wrong ? 0xfedcba9876543210 : client->sum));
    }
    if (frame->index == client->last_frame) {
        TksStatus status = tks_lockstep_report_end(client->room, wrong ? "tie" : "won", 3);
        CHECK(status == (state_of(client)->has_seat ? TKS_OK : TKS_OUT_OF_TURN));
    }
}

static void tick(Client *clients, size_t count, uint32_t last_frame) {
    for (Client *client = clients; client < clients + count; client++) {
        const TksLockstepEvent *event;
        const TksFrame *frame;
        OK(tks_lockstep_poll(client->room));
        while (tks_lockstep_next_event(client->room, &event) == TKS_OK) {
            note_event(client, event);
        }
        while (client->frames < last_frame && tks_lockstep_next_frame(client->room, &frame) == TKS_OK) {
            note_frame(client, frame);
            report(client, frame);
        }
    }
}

static Client replay(const char *path) {
    Client client = {0};
    OK(tks_lockstep_replay(path, &client.room));
    UNTIL(client.ended) tick(&client, 1, UINT32_MAX);
    return client;
}

void test_lockstep(void) {
    ask("server");
    ask("room quick 1 " BIG_TEXT " 3");
    Client all[4] = {join(ask("token 0")), join(ask("token 1")), join(ask("token 2")), join(ask("spectator"))};
    UNTIL(all[0].joined && all[1].joined && all[2].joined) tick(all, 4, 0);
    FAILS(tks_lockstep_send_input(all[0].room, NULL, STEP, "go", 2, false, NULL), TKS_OUT_OF_TURN, "frame 1");
    OK(tks_lockstep_ready(all[0].room, "axe", 3));
    OK(tks_lockstep_set_loaded(all[1].room, 40));
    UNTIL(all[0].saw_loading && all[0].saw_loadout) tick(all, 4, 0);
    OK(tks_lockstep_ready(all[1].room, "bow", 3));
    OK(tks_lockstep_ready(all[2].room, NULL, 0));
    UNTIL(all[0].frames == 1) tick(all, 4, 1);

    TksActor monster = {.is_monster = true};
    for (; !hosts(all, monster); monster.id++) {
        CHECK(monster.id < 5);
    }
    uint64_t id;
    OK(tks_lockstep_send_input(all[0].room, NULL, STEP, "go", 2, false, NULL));
    OK(tks_lockstep_send_input(all[0].room, &monster, STEP, "no", 2, true, &id));
    OK(tks_lockstep_send_input(all[0].room, &monster, STEP, "go", 2, true, NULL));
    UNTIL(state_of(all)->frames_behind > 0) tick(all, 4, 1);
    UNTIL(state_of(all)->settled_inputs == 3) tick(all, 4, UINT32_MAX);
    CHECK(state_of(all)->has_signal && state_of(all)->signal.round_trip_us > 0);
    // No client has come so far yet.
    uint32_t last_frame = all[0].frames + all[1].frames + all[2].frames + all[3].frames + 60;
    for (size_t i = 0; i < 4; i++) {
        all[i].last_frame = last_frame;
    }
    UNTIL(all[0].ended && all[1].ended && all[2].ended && all[3].ended) tick(all, 4, UINT32_MAX);
    CHECK(id == 1 && all[0].skipped.input == id && all[0].skipped.why == TKS_SKIP_SUPERSEDED);
    CHECK(!state_of(&all[3])->has_seat);
    CHECK(strstr(ask("desync"), "fedcba9876543210") && strstr(ask("desync"), BIG_TEXT));

    Client whole = replay(ask("replay 100")), cut = replay(ask("replay 80"));
    const Client *witnesses[] = {&all[0], &all[1], &all[2], &all[3], &whole};
    CHECK(cut.end == TKS_END_REASON_DAMAGED && cut.frames < whole.frames && state_of(&cut)->has_damaged_at);
    for (size_t i = 0; i < 5; i++) {
        const Client *it = witnesses[i];
        CHECK(it->end == TKS_END_REASON_FINISHED && it->agreement == TKS_AGREEMENT_MAJORITY && it->dissenters == 2);
        CHECK(it->sum == whole.sum && it->inputs == 2 && it->saw_monster && it->saw_start && it->monster_hosts >= 5);
        tks_lockstep_free(it->room);
    }
    tks_lockstep_free(cut.room);
}

void test_hosts(void) {
    ask("server");
    ask("room quick 1 " BIG_TEXT);
    Client all[2] = {join(ask("token 0")), join(ask("token 1"))};
    OK(tks_lockstep_ready(all[0].room, NULL, 0));
    OK(tks_lockstep_ready(all[1].room, NULL, 0));
    UNTIL(all[0].frames == 1 && all[1].frames == 1) tick(all, 2, 1);
    TksActor mate = {.id = 1};
    CHECK(hosts(&all[1], mate) && !hosts(&all[0], mate));

    OK(tks_lockstep_leave(all[1].room));
    UNTIL(all[1].ended && all[0].took_over) tick(all, 2, UINT32_MAX);
    CHECK(all[1].end == TKS_END_REASON_LEFT && all[0].saw_leave && hosts(&all[0], mate));
    OK(tks_lockstep_send_input(all[0].room, &mate, FORBIDDEN, NULL, 0, false, NULL));
    OK(tks_lockstep_send_input(all[0].room, &mate, STEP, "go", 2, false, NULL));
    UNTIL(all[0].inputs == 1 && all[0].skipped.why == TKS_SKIP_KIND_NOT_ALLOWED) tick(all, 1, UINT32_MAX);

    Client again = join(ask("token 0"));
    UNTIL(again.inputs == 1 && all[0].ended) tick(&again, 1, UINT32_MAX), tick(all, 1, UINT32_MAX);
    CHECK(all[0].end == TKS_END_REASON_REPLACED);
    tks_lockstep_free(again.room);
    tks_lockstep_free(all[0].room);
    tks_lockstep_free(all[1].room);
}
