// A lockstep room that the backend sets up, adds players to, and pauses.

#include "stage.h"

// A client, and what it has been told.
typedef struct {
    TksLockstep *room;
    bool joined, ended, saw_early, saw_late, saw_loadout;
    TksPresence third_seat;
    TksPauseState pause;
    uint16_t last_voter;
    uint32_t frames;
} Client;

static Client join(const char *token) {
    Client client = {0};
    OK(tks_lockstep_join(token, "", NULL, &client.room));
    OK(tks_lockstep_ready(client.room, "map", 3));
    return client;
}

static bool is(const TksNewcomer *newcomer, uint16_t seat, uint64_t player, const char *data) {
    return newcomer->seat == seat && newcomer->player.player == player && !strcmp(newcomer->data, data);
}

static void note_event(Client *client, const TksLockstepEvent *event) {
    switch (event->kind) {
    case TKS_LOCKSTEP_EVENT_JOINED:
        client->joined = true;
        break;
    case TKS_LOCKSTEP_EVENT_SEATED:
        client->saw_early = is(&event->seated, 2, 3, "{\"name\":\"Ben\"}") && client->frames == 0;
        break;
    case TKS_LOCKSTEP_EVENT_PAUSE:
        client->pause = event->pause;
        client->last_voter = event->pause.voters_count ? event->pause.voters[event->pause.voters_count - 1] : 0;
        break;
    case TKS_LOCKSTEP_EVENT_ENDED:
        client->ended = true;
    }
}

static void note_frame(Client *client, const TksFrame *frame) {
    CHECK(frame->index == ++client->frames && !client->pause.paused);
    for (size_t i = 0; i < frame->events_count; i++) {
        const TksFrameEvent *event = frame->events[i];
        if (event->kind == TKS_FRAME_EVENT_SEATED) {
            client->saw_late = is(&event->seated, 2, BIG, "{\"name\":\"Cy\"}") && event->seated.takes_over;
        } else if (event->kind == TKS_FRAME_EVENT_LOADOUT) {
            client->saw_loadout = event->loadout.seat == 2 && holds(event->loadout.payload, "map");
        } else if (event->kind == TKS_FRAME_EVENT_PRESENCE && event->presence.seat == 2) {
            client->third_seat = event->presence.presence;
        }
    }
}

static void take_events(Client *client) {
    const TksLockstepEvent *event;
    while (tks_lockstep_next_event(client->room, &event) == TKS_OK) {
        note_event(client, event);
    }
}

static void tick(Client *clients, size_t count) {
    for (Client *client = clients; client < clients + count; client++) {
        const TksFrame *frame;
        OK(tks_lockstep_poll(client->room));
        for (take_events(client); tks_lockstep_next_frame(client->room, &frame) == TKS_OK; take_events(client)) {
            note_frame(client, frame);
        }
    }
}

static void check_setup(const Client *client) {
    const TksLockstepSetup *setup;
    OK(tks_lockstep_setup(client->room, &setup));
    CHECK(!strcmp(setup->data, "{\"map\":\"crypt\"}") && setup->seat_data_count == 2);
    CHECK(!strcmp(setup->seat_data[0], "") && !strcmp(setup->seat_data[1], "[\"axe\"]"));
}

void test_party(void) {
    ask("server");
    Client all[3] = {join(ask("party"))};
    const TksLockstepSetup *setup;
    CHECK(tks_lockstep_setup(all[0].room, &setup) == TKS_NOTHING && !setup);
    UNTIL(all[0].joined) tick(all, 1);
    check_setup(all);
    FAILS(tks_lockstep_vote_pause(all[0].room, true), TKS_OUT_OF_TURN, "frame 1");

    all[2] = join(ask("newcomer 3 Ben"));
    all[1] = join(ask("token 1"));
    UNTIL(all[0].frames > 0 && all[1].frames > 0 && all[2].frames > 0) tick(all, 3);
    CHECK(all[0].saw_early && all[2].saw_early);

    const char *token = ask("newcomer " BIG_TEXT " Cy 2");
    UNTIL(all[2].ended && all[0].saw_late && all[0].third_seat == TKS_PRESENCE_JOINING) tick(all, 3);
    tks_lockstep_free(all[2].room);
    all[2] = join(token);
    UNTIL(all[0].third_seat == TKS_PRESENCE_ONLINE && all[2].saw_late) tick(all, 3);
    CHECK(all[0].saw_loadout);
    check_setup(&all[2]);

    OK(tks_lockstep_vote_pause(all[1].room, true));
    UNTIL(all[0].pause.voters_count == 1) tick(all, 3);
    CHECK(!all[0].pause.paused && all[0].last_voter == 1 && all[0].pause.left_us == 120000000);
    OK(tks_lockstep_vote_pause(all[2].room, true));
    UNTIL(all[0].pause.paused && all[1].pause.paused) tick(all, 3);
    CHECK(!all[0].pause.by_backend && all[0].last_voter == 2 && all[0].frames == all[1].frames);
    uint32_t paused_at = all[0].frames;
    OK(tks_lockstep_vote_pause(all[2].room, false));
    UNTIL(all[0].frames > paused_at) tick(all, 3);
    CHECK(all[0].pause.voters_count == 0 && all[0].pause.left_us < 120000000);

    ask("pause POST");
    UNTIL(all[0].pause.paused && all[0].pause.by_backend) tick(all, 3);
    ask("pause DELETE");
    UNTIL(!all[0].pause.paused) tick(all, 3);
    for (size_t i = 0; i < 3; i++) {
        tks_lockstep_free(all[i].room);
    }
}
