// Other ways to a server, servers that talk nonsense, and callers that do.

#include "stage.h"

// These take a room's events until one of a kind.
static const TksLockstepEvent *await_lockstep(TksLockstep *room, TksLockstepEventKind kind) {
    const TksLockstepEvent *event;
    UNTIL(tks_lockstep_next_event(room, &event) == TKS_OK && event->kind == kind) OK(tks_lockstep_poll(room));
    return event;
}

static const TksArenaEvent *await_arena(TksArena *room, TksArenaEventKind kind) {
    const TksArenaEvent *event;
    UNTIL(tks_arena_next_event(room, &event) == TKS_OK && event->kind == kind) OK(tks_arena_poll(room));
    return event;
}

void test_transports(void) {
    const char *server = ask("server tls"), *authority = ask("authority"), *ticket = ask("ticket " BIG_TEXT);
    // Only the relay can tell how a stream began.
    const char *relay = ask("relay");
    TksScene *scene = connect_to(relay, (TksLogin){.ticket = ticket}, &(TksOptions){.websocket = true});
    CHECK(EXPECT(scene, PLACED)->placed.player == BIG);
    tks_scene_free(scene);
    scene = connect_to(server, (TksLogin){.ticket = ticket}, &(TksOptions){.tls = true});
    const char *why = EXPECT(scene, CLOSED)->closed.detail;
    CHECK(strstr(why, "certificate") && strstr(why, "without_tls"));
    tks_scene_free(scene);
    TksOptions both = {.tls = true, .without_tls = true};
    FAILS(tks_scene_connect(server, &(TksLogin){.ticket = ticket}, &both, &scene), TKS_INVALID, "without_tls");
    TksOptions options = {.trusted_pem = authority, .without_udp = true};
    scene = connect_to(relay, (TksLogin){.ticket = ticket}, &options);
    CHECK(EXPECT(scene, PLACED)->placed.player == BIG);
    tks_scene_free(scene);
    CHECK(!strcmp(ask("openings"), "websocket tls"));

    TksLockstep *lockstep;
    const TksLockstepState *lockstep_state;
    OK(tks_lockstep_join(ask("room quick 1"), "1.0", &options, &lockstep));
    await_lockstep(lockstep, TKS_LOCKSTEP_EVENT_JOINED);
    CHECK(tks_lockstep_state(lockstep, &lockstep_state) == TKS_OK && lockstep_state->signal.on_stream);
    tks_lockstep_free(lockstep);

    TksArena *arena;
    const TksArenaState *arena_state;
    OK(tks_arena_join(ask("room arena 2"), "1.0", &(TksOptions){.websocket = true, .without_udp = true}, &arena));
    await_arena(arena, TKS_ARENA_EVENT_JOINED);
    CHECK(tks_arena_state(arena, &arena_state) == TKS_OK && arena_state->signal.on_stream);
    tks_arena_free(arena);
}

void test_garbage(void) {
    for (const char *server; *(server = ask("garbled_scene"));) {
        TksScene *scene = connect_to(server, (TksLogin){.development = true}, NULL);
        TksRefusal closed = EXPECT(scene, CLOSED)->closed;
        CHECK(closed.reason == TKS_REASON_MALFORMED && strstr(closed.detail, "from the server"));
        tks_scene_free(scene);
    }
    const TksOptions options = {.without_udp = true};
    for (const char *token; *(token = ask("garbled_room"));) {
        TksLockstep *lockstep;
        TksArena *arena;
        OK(tks_lockstep_join(token, "", &options, &lockstep));
        CHECK(await_lockstep(lockstep, TKS_LOCKSTEP_EVENT_ENDED)->ended.reason == TKS_END_REASON_MALFORMED);
        OK(tks_arena_join(token, "", &options, &arena));
        CHECK(await_arena(arena, TKS_ARENA_EVENT_ENDED)->ended.reason == TKS_END_REASON_MALFORMED);
        tks_lockstep_free(lockstep);
        tks_arena_free(arena);
    }
}

static void misuse_scene(const char *server) {
    TksScene *scene = (TksScene *)&scene;
    const TksLogin guest = {.development = true};
    FAILS(tks_scene_connect(NULL, &guest, NULL, &scene), TKS_INVALID, "`server` is null");
    CHECK(!scene);
    FAILS(tks_scene_connect("\xff:1", &guest, NULL, &scene), TKS_INVALID, "not UTF-8");
    FAILS(tks_scene_connect("no port", &guest, NULL, &scene), TKS_INVALID, "address");
    FAILS(tks_scene_connect(ask("deaf"), &guest, NULL, &scene), TKS_IO, "refused");
    FAILS(tks_scene_connect(server, NULL, NULL, &scene), TKS_INVALID, "`login` is null");
    FAILS(tks_scene_connect(server, &(TksLogin){0}, NULL, &scene), TKS_INVALID, "needs one of");
    FAILS(tks_scene_connect(server, &guest, NULL, NULL), TKS_INVALID, "`out` is null");
    FAILS(tks_scene_connect(server, &guest, &(TksOptions){.reserved = 1}, &scene), TKS_INVALID, "reserved");
    FAILS(tks_scene_connect(server, &guest, &(TksOptions){.trusted_pem = "x"}, &scene), TKS_INVALID, "PEM");

    scene = enter(server, (TksLogin){.ticket = ask("ticket 1")}, NULL);
    FAILS(tks_scene_next_event(scene, NULL), TKS_INVALID, "`out` is null");
    FAILS(tks_scene_send(scene, 5, 0, 1, "", 0), TKS_INVALID, "TksAudience");
    FAILS(tks_scene_send(scene, TKS_AUDIENCE_VIEW, 0, 1, NULL, 1), TKS_INVALID, "null");
    FAILS(tks_scene_send(scene, TKS_AUDIENCE_VIEW, 0, 1, "", SIZE_MAX), TKS_TOO_LARGE, "4096");
    FAILS(tks_scene_transfer(scene, &(TksDestination){0}), TKS_INVALID, "TksDestinationKind");
    FAILS(tks_scene_report(scene, NULL), TKS_INVALID, "`motion` is null");
    FAILS(tks_scene_report(scene, &(TksSceneMotion){.path_count = 33}), TKS_TOO_LARGE, "32");
    TksProfileAttribute attribute = {.key = "a", .kind = 5};
    TksProfile profile = {.attributes = &attribute, .attributes_count = 1};
    FAILS(tks_scene_set_profile(scene, &profile), TKS_INVALID, "TksAttributeKind");
    attribute.kind = TKS_ATTRIBUTE_KIND_TEXT;
    FAILS(tks_scene_set_profile(scene, &profile), TKS_INVALID, "`attribute.text` is null");

    // None of that has harmed it, and without a poll it fills up.
    static const char page[4096];
    TksStatus status;
    while ((status = tks_scene_send(scene, TKS_AUDIENCE_VIEW, 0, 1, page, sizeof page)) == TKS_OK) {
    }
    CHECK(status == TKS_BACKLOG);
    tks_scene_free(scene);
}

static void misuse_requests(const char *server) {
    TksScene *scene;
    TksLogin login = {.ticket = ask("ticket 4"), .no_scene = true, .scene = 1};
    FAILS(tks_scene_connect(server, &login, NULL, &scene), TKS_INVALID, "`login.no_scene`");
    login.scene = 0;
    scene = connect_to(server, login, NULL);

    uint32_t request = 7;
    FAILS(tks_scene_search(scene, NULL, &request), TKS_INVALID, "`search` is null");
    CHECK(request == 0);
    FAILS(tks_scene_search(scene, &(TksSearch){0}, NULL), TKS_INVALID, "TksSearchKind");
    FAILS(tks_scene_search(scene, &(TksSearch){.reserved = 1}, NULL), TKS_INVALID, "`search.reserved`");
    TksSearch search = {.kind = TKS_SEARCH_KIND_CODE, .name = "duel"};
    FAILS(tks_scene_search(scene, &search, NULL), TKS_INVALID, "`search.code` is null");
    search = (TksSearch){.kind = TKS_SEARCH_KIND_QUEUE, .name = "duel", .values_count = 1};
    FAILS(tks_scene_search(scene, &search, NULL), TKS_INVALID, "null");
    TksMatchValue value = {.name = "mode"};
    search.values = &value;
    FAILS(tks_scene_search(scene, &search, NULL), TKS_INVALID, "`value.value` is null");
    static char long_text[2049];
    value.value = memset(long_text, 'a', sizeof long_text - 1);
    FAILS(tks_scene_search(scene, &search, NULL), TKS_TOO_LARGE, "2048");
    FAILS(tks_scene_list_rooms(scene, &(TksRoomQuery){0}, NULL), TKS_INVALID, "`query.room_type` is null");
    FAILS(tks_scene_join_team(scene, "\xff", NULL), TKS_INVALID, "not UTF-8");

    // None of those has taken a number.
    for (uint32_t number = 1; number <= 8; number++) {
        CHECK(tks_scene_leave_team(scene, &request) == TKS_OK && request == number);
    }
    CHECK(tks_scene_leave_team(scene, NULL) == TKS_BACKLOG);
    CHECK(EXPECT(scene, REQUEST_REFUSED)->request_refused.request == 1);
    OK(tks_scene_log_out(scene));
    EXPECT(scene, CLOSED);
    FAILS(tks_scene_create_team(scene, NULL), TKS_OUT_OF_TURN, "closed");
    tks_scene_free(scene);
}

static void misuse_rooms(void) {
    static const char page[513];
    TksLockstep *lockstep;
    TksArena *arena;
    TksBool hosts;
    FAILS(tks_lockstep_join("no token", "", NULL, &lockstep), TKS_INVALID, "not a seat token");
    FAILS(tks_arena_join(ask("room quick 2"), NULL, NULL, &arena), TKS_INVALID, "`game_version` is null");
    FAILS(tks_lockstep_replay("nowhere.replay", &lockstep), TKS_IO, "No such file");
    FAILS(tks_lockstep_replay("config.toml", &lockstep), TKS_INVALID, "not a tickshard replay");

    OK(tks_lockstep_join(ask("token 0"), "2.0", NULL, &lockstep));
    FAILS(tks_lockstep_set_loaded(lockstep, 256), TKS_INVALID, "0 to 100");
    FAILS(tks_lockstep_hosts(lockstep, &(TksActor){.id = 65536}, &hosts), TKS_INVALID, "no seat");
    FAILS(tks_lockstep_send_input(lockstep, NULL, 1, page, sizeof page, false, NULL), TKS_TOO_LARGE, "512");
    CHECK(await_lockstep(lockstep, TKS_LOCKSTEP_EVENT_ENDED)->ended.reason == TKS_END_REASON_WRONG_GAME_VERSION);
    tks_lockstep_free(lockstep);

    OK(tks_arena_join(ask("room quick 3"), "1.0", NULL, &arena));
    FAILS(tks_arena_send_command(arena, &(TksCommand){.size = 1}, NULL), TKS_INVALID, "null");
    CHECK(await_arena(arena, TKS_ARENA_EVENT_ENDED)->ended.reason == TKS_END_REASON_WRONG_KIND_OF_ROOM);
    tks_arena_free(arena);
}

void test_misuse(void) {
    CHECK(tks_abi_version() == TKS_ABI_VERSION && !*tks_last_error());
    const char *server = ask("server");
    misuse_scene(server);
    misuse_requests(server);
    misuse_rooms();
}
