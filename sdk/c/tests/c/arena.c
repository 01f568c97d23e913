#include "stage.h"

// The demo's capture the flag.
enum { FIGHTER = 1, FLAG = 2, ALIVE = 0, SHOT = 1 };
enum { RIFLE = 1, GRAB = 3, VOTE_TO_END = 4 };

// A client, what it does in every command, and what it has seen.
typedef struct {
    TksArena *room;
    uint8_t controls[9];
    size_t size;
    bool arrived, saw_lobby, saw_shot, saw_leave, finished, ended;
    TksClaimAnswer claim;
    TksDroppedCommands dropped;
    TksEndReason end;
} Client;

static void tick(Client *client) {
    uint32_t due;
    const TksArenaEvent *event;
    OK(tks_arena_poll(client->room));
    OK(tks_arena_advance(client->room, &due));
    while (tks_arena_next_event(client->room, &event) == TKS_OK) {
        switch (event->kind) {
        case TKS_ARENA_EVENT_JOINED:
            CHECK(!strcmp(event->joined.rules, "arena") && !strcmp(event->joined.rules_version, "2"));
            CHECK(event->joined.tick_hz == 30 && event->joined.seats[0].player == BIG);
            break;
        case TKS_ARENA_EVENT_LOBBY:
            client->saw_lobby |= event->lobby.seats[1].present && event->lobby.seats[1].percent == 40;
            break;
        case TKS_ARENA_EVENT_ARRIVED:
            client->arrived = true;
            break;
        case TKS_ARENA_EVENT_GAME:
            client->saw_shot |= event->game.kind == SHOT && event->game.data.size == 8 && event->game.time_us > 0;
            break;
        case TKS_ARENA_EVENT_PRESENCE:
            client->saw_leave |= event->presence.seat == 1 && event->presence.presence == TKS_PRESENCE_LEFT;
            break;
        case TKS_ARENA_EVENT_CLAIM:
            client->claim = event->claim;
            break;
        case TKS_ARENA_EVENT_COMMANDS_DROPPED:
            client->dropped = event->commands_dropped;
            break;
        case TKS_ARENA_EVENT_FINISHED:
            client->finished = event->finished.stored && !memcmp(event->finished.result.data, "{\"captures\"", 11);
            break;
        case TKS_ARENA_EVENT_ENDED:
            client->ended = true;
            client->end = event->ended.reason;
        }
    }
    for (; due > 0 && !client->ended; due--) {
        OK(tks_arena_send_command(client->room, &(TksCommand){.data = client->controls, .size = client->size}, NULL));
    }
}

static void choose(Client *client, uint8_t action, uint8_t object) {
    client->controls[4] = action;
    client->controls[5] = object;
    client->size = action == GRAB ? 9 : 5;
}

// The other side's flag, which every seat sees.
static uint32_t find_flag(TksArena *room) {
    const TksArenaView *view;
    OK(tks_arena_view(room, &view));
    for (const TksArenaEntity *it = view->entities; it < view->entities + view->entities_count; it++) {
        if (it->kind == FLAG && it->has_side && it->side == 1 && !it->has_owner) {
            return it->id;
        }
    }
    return 0;
}

void test_arena(void) {
    ask("server");
    ask("room arena " BIG_TEXT " 2");
    Client me = {0}, mate = {0};
    const TksPrediction *prediction;
    OK(tks_arena_join(ask("token 0"), "1.0", NULL, &me.room));
    OK(tks_arena_join(ask("token 1"), "1.0", NULL, &mate.room));
    CHECK(tks_arena_prediction(me.room, &prediction) == TKS_NOTHING && !prediction);
    FAILS(tks_arena_send_command(me.room, &(TksCommand){0}, NULL), TKS_OUT_OF_TURN, "not running");
    OK(tks_arena_set_loaded(mate.room, 40));
    UNTIL(me.saw_lobby) tick(&me), tick(&mate);
    OK(tks_arena_ready(me.room, "C", 1));
    OK(tks_arena_ready(mate.room, NULL, 0));
    UNTIL(me.arrived && find_flag(me.room)) tick(&me), tick(&mate);

    uint64_t id;
    const TksArenaState *state;
    const TksArenaEntity *own;
    OK(tks_arena_send_command(me.room, &(TksCommand){.data = "no", .size = 2}, &id));
    OK(tks_arena_prediction(me.room, &prediction));
    OK(tks_arena_state(me.room, &state));
    OK(tks_arena_latest(me.room, state->own, &own));
    CHECK(own->id == prediction->own.id && own->kind == FIGHTER && own->has_owner && own->owner == state->seat);
    CHECK(own->fields[ALIVE] == 1 && own->position.x < 0 && state->room_time_us > 0);
    CHECK(state->next_unsettled + prediction->commands_count == id + 1);
    CHECK(holds(prediction->commands[prediction->commands_count - 1].data, "no"));
    UNTIL(tks_arena_state(me.room, &state) == TKS_OK && state->next_unsettled > id) tick(&me), tick(&mate);
    me.controls[3] = 64;
    choose(&me, RIFLE, 0);
    UNTIL(tks_arena_latest(me.room, state->own, &own) == TKS_OK && near(own->facing, 90)) tick(&me), tick(&mate);
    CHECK(tks_arena_latest(me.room, 99999, &own) == TKS_NOTHING);

    UNTIL(me.saw_shot) tick(&me), tick(&mate);
    uint32_t flag = find_flag(me.room);
    choose(&me, GRAB, (uint8_t)flag);
    UNTIL(me.claim.object == flag) tick(&me), tick(&mate);
    CHECK(me.claim.outcome == TKS_CLAIM_OUTCOME_OUT_OF_REACH && me.claim.command > id && !me.claim.has_contest);

    for (int i = 0; i < 100; i++) {
        OK(tks_arena_send_command(me.room, &(TksCommand){0}, NULL));
    }
    UNTIL(me.dropped.count > 0 && me.dropped.first > id) tick(&me), tick(&mate);

    OK(tks_arena_leave(mate.room));
    UNTIL(mate.ended && me.saw_leave) tick(&me), tick(&mate);
    choose(&me, VOTE_TO_END, 0);
    UNTIL(me.ended) tick(&me);
    CHECK(me.finished && me.end == TKS_END_REASON_FINISHED && mate.end == TKS_END_REASON_LEFT);
    tks_arena_free(me.room);
    tks_arena_free(mate.room);
}
