// Queues, teams that players make, and public and private rooms.

#include <stdio.h>

#include "stage.h"

#define COPY(buffer, text) snprintf(buffer, sizeof buffer, "%s", text)
// Makes a request, and waits for its answer.
#define ASK(function, player, ...) (OK(function((player)->scene, __VA_ARGS__)), answer(player))
#define GRANTED(function, player, ...) CHECK(!ASK(function, player, __VA_ARGS__, &(player)->asked))
#define GRANTED_BARE(function, player) CHECK(!ASK(function, player, &(player)->asked))
#define REFUSED(why, function, player, ...) \
    CHECK(ASK(function, player, __VA_ARGS__, &(player)->asked) && (player)->refusal == TKS_REASON_##why)
#define SEARCH(what, ...) (&(TksSearch){.kind = TKS_SEARCH_KIND_##what, __VA_ARGS__})

// A player with no scene, and the latest that it was told. An answer, an entry and a seat come in any order.
typedef struct {
    TksScene *scene;
    uint32_t asked, answered;
    bool refused;
    TksReason refusal;
    // Its texts are copied to the three below.
    TksEntry entry;
    char queue[16], code[16], detail[256];
    uint64_t seat_room, inviter;
    char token[1024], invited_to[16];
} Player;

static char server[64];

static Player log_in(const char *address, uint64_t id) {
    char request[32];
    snprintf(request, sizeof request, "ticket %llu", (unsigned long long)id);
    Player player = {.scene = connect_to(address, (TksLogin){.ticket = ask(request), .no_scene = true}, NULL)};
    TksPlacement placed = EXPECT(player.scene, PLACED)->placed;
    CHECK(placed.player == id && placed.scene == 0 && !placed.load);
    return player;
}

static void take_events(Player *player) {
    const TksSceneEvent *event;
    OK(tks_scene_poll(player->scene));
    while (tks_scene_next_event(player->scene, &event) == TKS_OK) {
        if (event->kind == TKS_SCENE_EVENT_REQUEST_GRANTED) {
            CHECK(event->request_granted.request > player->answered);
            player->answered = event->request_granted.request;
            player->refused = false;
        } else if (event->kind == TKS_SCENE_EVENT_REQUEST_REFUSED) {
            CHECK(event->request_refused.request > player->answered && *event->request_refused.detail);
            fprintf(stderr, "refused: %s\n", event->request_refused.detail);
            player->answered = event->request_refused.request;
            player->refused = true;
            player->refusal = event->request_refused.reason;
        } else if (event->kind == TKS_SCENE_EVENT_ENTRY_CHANGED) {
            player->entry = event->entry_changed;
            COPY(player->queue, event->entry_changed.queue);
            COPY(player->code, event->entry_changed.code);
            COPY(player->detail, event->entry_changed.detail);
        } else if (event->kind == TKS_SCENE_EVENT_SEATED) {
            player->seat_room = event->seated.room;
            COPY(player->token, event->seated.token);
        } else if (event->kind == TKS_SCENE_EVENT_INVITED) {
            player->inviter = event->invited.sender;
            COPY(player->invited_to, event->invited.code);
        }
    }
}

// Returns whether the latest request is refused.
static bool answer(Player *player) {
    UNTIL(player->answered == player->asked) take_events(player);
    return player->refused;
}

static void await_entry(Player *player, TksEntryState state) {
    UNTIL(player->entry.state == state) take_events(player);
}

static uint64_t await_seat(Player *player) {
    UNTIL(player->entry.state == TKS_ENTRY_STATE_MATCHED && player->seat_room) take_events(player);
    CHECK(player->entry.has_room && player->entry.room == player->seat_room);
    return player->seat_room;
}

void test_queues(void) {
    COPY(server, ask("lobby"));
    Player ada = log_in(ask("relay"), BIG), ben = log_in(server, 2);
    const TksMatchValue europe = {.name = "region", .value = "eu"}, asia = {.name = "region", .value = "亚洲"};
    const TksSearch *in_europe = SEARCH(QUEUE, .name = "duel", .values = &europe, .values_count = 1);
    const TksSearch *in_asia = SEARCH(QUEUE, .name = "duel", .values = &asia, .values_count = 1);

    REFUSED(NOT_FOUND, tks_scene_search, &ada, SEARCH(QUEUE, .name = "nowhere"));
    GRANTED(tks_scene_search, &ada, in_asia);
    await_entry(&ada, TKS_ENTRY_STATE_WAITING);
    CHECK(ada.asked == 2 && ada.entry.id && !strcmp(ada.queue, "duel") && !*ada.code && !*ada.detail);
    CHECK(!ada.entry.has_room && !ada.entry.has_accept_within && !ada.entry.has_reason);
    GRANTED(tks_scene_search, &ben, in_europe);
    REFUSED(BUSY, tks_scene_search, &ada, in_europe);
    GRANTED_BARE(tks_scene_cancel_search, &ada);
    await_entry(&ada, TKS_ENTRY_STATE_CANCELLED);
    CHECK(ada.entry.has_reason && ada.entry.reason == TKS_REASON_CANCELLED && *ada.detail);

    // A request waits for the stream to be resumed.
    ask("cut");
    EXPECT(ada.scene, DROPPED);
    GRANTED(tks_scene_search, &ada, in_europe);
    await_entry(&ada, TKS_ENTRY_STATE_ACCEPTING);
    await_entry(&ben, TKS_ENTRY_STATE_ACCEPTING);
    CHECK(ada.entry.has_accept_within && ada.entry.accept_within_us > 1000000);
    GRANTED_BARE(tks_scene_accept_match, &ada);
    GRANTED_BARE(tks_scene_accept_match, &ben);
    CHECK(await_seat(&ada) == await_seat(&ben));

    TksLockstep *room;
    const TksLockstepEvent *event;
    OK(tks_lockstep_join(ada.token, "", NULL, &room));
    UNTIL(tks_lockstep_next_event(room, &event) == TKS_OK) OK(tks_lockstep_poll(room));
    CHECK(event->kind == TKS_LOCKSTEP_EVENT_JOINED);
    tks_lockstep_free(room);
    tks_scene_free(ada.scene);
    tks_scene_free(ben.scene);
}

// With 0 members, it waits until the player is in no team.
static const TksTeam *await_team(Player *player, uint64_t leader, size_t members) {
    const TksTeam *team;
    UNTIL(tks_scene_team(player->scene, &team) == TKS_OK ? team->leader == leader && team->members_count == members
                                                         : members == 0) {
        take_events(player);
    }
    return team;
}

void test_teams(void) {
    COPY(server, ask("lobby"));
    Player ada = log_in(server, BIG), ben = log_in(server, 2), cy = log_in(server, 3);
    char code[16];
    GRANTED_BARE(tks_scene_create_team, &ada);
    COPY(code, await_team(&ada, BIG, 1)->code);
    GRANTED(tks_scene_invite, &ada, 2);
    UNTIL(ben.inviter == BIG) take_events(&ben);
    CHECK(*code && !strcmp(ben.invited_to, code));
    REFUSED(NOT_FOUND, tks_scene_join_team, &ben, "0000-0000");
    GRANTED(tks_scene_join_team, &ben, ben.invited_to);
    GRANTED(tks_scene_join_team, &cy, code);

    REFUSED(NOT_ALLOWED, tks_scene_remove_member, &ben, 3);
    GRANTED(tks_scene_pass_lead, &ada, 2);
    await_team(&ben, 2, 3);
    await_team(&cy, 2, 3);
    GRANTED(tks_scene_remove_member, &ben, 3);
    await_team(&cy, 0, 0);
    CHECK(strcmp(await_team(&ada, 2, 2)->code, code));

    GRANTED(tks_scene_search, &ben, SEARCH(QUEUE, .name = "pairs", .team = true));
    await_entry(&ada, TKS_ENTRY_STATE_WAITING);
    await_entry(&ben, TKS_ENTRY_STATE_WAITING);
    CHECK(ada.entry.id == ben.entry.id);
    GRANTED_BARE(tks_scene_leave_team, &ben);
    await_entry(&ada, TKS_ENTRY_STATE_CANCELLED);
    await_team(&ada, BIG, 1);
    tks_scene_free(ada.scene);
    tks_scene_free(ben.scene);
    tks_scene_free(cy.scene);
}

static const TksRoomPage *list(Player *player, TksRoomQuery query) {
    query.room_type = "brawl";
    OK(tks_scene_list_rooms(player->scene, &query, &player->asked));
    const TksRoomPage *page = &EXPECT(player->scene, ROOMS_LISTED)->rooms_listed;
    CHECK(page->request == player->asked);
    return page;
}

// A server of our own says what no room or queue of these tests would.
static void check_every_field(void) {
    TksScene *scene = connect_to(ask("canned_lobby"), (TksLogin){.development = true}, NULL);
    OK(tks_scene_list_rooms(scene, &(TksRoomQuery){.room_type = "brawl"}, NULL));
    const TksListedRoom *room = EXPECT(scene, ROOMS_LISTED)->rooms_listed.rooms;
    CHECK(room->room == BIG && room->locked && !room->values_count && !strcmp(room->published, "{\"round\":3}"));
    TksEntry entry = EXPECT(scene, ENTRY_CHANGED)->entry_changed;
    CHECK(entry.id == BIG && entry.waited_us == 7000 && entry.players_waiting == 8);
    CHECK(entry.has_typical_wait && entry.typical_wait_us == 9000);
    CHECK(!strcmp(EXPECT(scene, INVITED)->invited.name, "Åsa"));
    tks_scene_free(scene);
}

void test_listing(void) {
    enum { PAGE = 20 };
    COPY(server, ask("lobby"));
    const TksMatchValue flags = {.name = "mode", .value = "flags"}, hill = {.name = "mode", .value = "hill"};
    static Player players[PAGE + 5];
    for (size_t i = 0; i < PAGE + 5; i++) {
        players[i] = log_in(server, i + 1);
    }
    for (size_t i = 0; i <= PAGE; i++) {
        const TksMatchValue *mode = i == 1 ? &hill : &flags;
        GRANTED(tks_scene_search, &players[i], SEARCH(CREATE_PUBLIC, .name = "brawl", .values = mode, .values_count = 1));
        await_seat(&players[i]);
    }
    Player *ada = &players[PAGE + 1], *ben = ada + 1, *cy = ada + 2, *dee = ada + 3;
    GRANTED(tks_scene_search, ada, SEARCH(CREATE_PRIVATE, .name = "brawl", .values = &hill, .values_count = 1));
    await_seat(ada);
    CHECK(*ada->code && !*ada->queue);
    GRANTED(tks_scene_search, ben, SEARCH(CODE, .code = ada->code));
    CHECK(await_seat(ben) == ada->seat_room);

    const TksRoomPage *page = list(cy, (TksRoomQuery){0});
    CHECK(page->rooms_count == PAGE && page->has_next && page->rooms[PAGE - 1].room == players[PAGE - 1].seat_room);
    page = list(cy, (TksRoomQuery){.after = page->next});
    CHECK(page->rooms_count == 1 && !page->has_next && page->rooms->room == players[PAGE].seat_room);
    page = list(cy, (TksRoomQuery){.values = &hill, .values_count = 1});
    const TksListedRoom *room = page->rooms;
    CHECK(page->rooms_count == 1 && room->players == 1 && room->seats == 4 && !room->locked && !*room->published);
    CHECK(room->values_count == 1 && !strcmp(room->values->name, "mode") && !strcmp(room->values->value, "hill"));

    // What is lent can be passed straight back.
    GRANTED(tks_scene_search, dee, SEARCH(DROP_IN, .name = "brawl", .values = room->values, .values_count = 1));
    GRANTED(tks_scene_search, cy, SEARCH(ROOM, .room = room->room));
    CHECK(await_seat(cy) == players[1].seat_room && await_seat(dee) == cy->seat_room);
    for (size_t i = 0; i < PAGE + 5; i++) {
        tks_scene_free(players[i].scene);
    }
    check_every_field();
}
