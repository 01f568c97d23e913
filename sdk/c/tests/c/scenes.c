#include "stage.h"

enum { CITY = 1, MEADOW, PEAK, GUILD_HALL };
enum { NORTH_GATE = 1, MARKET = 6 };

static void check_attributes(const TksProfile *profile) {
    const TksProfileAttribute *it = profile->attributes;
    CHECK(!strcmp(profile->name, "Åsa 猫") && profile->attributes_count == 5);
    CHECK(!strcmp(it[0].key, "gold") && it[0].kind == TKS_ATTRIBUTE_KIND_INTEGER && it[0].integer == -BIG);
    CHECK(!strcmp(it[1].key, "height") && it[1].kind == TKS_ATTRIBUTE_KIND_NUMBER && it[1].number == 1.75);
    CHECK(!strcmp(it[2].key, "level") && it[2].integer == 10);
    CHECK(it[3].kind == TKS_ATTRIBUTE_KIND_TEXT && !strcmp(it[3].text, "baker"));
    CHECK(it[4].kind == TKS_ATTRIBUTE_KIND_FLAG && it[4].flag);
}

void test_sight(void) {
    const char *server = ask("server");
    TksScene *watcher = enter(server, (TksLogin){.ticket = ask("ticket 2"), .scene = MEADOW}, NULL);

    TksScene *scene = connect_to(server, (TksLogin){.ticket = "forged"}, NULL);
    CHECK(EXPECT(scene, REFUSED)->refused.reason == TKS_REASON_BAD_TICKET);
    TksProfileAttribute attributes[] = {
        {.key = "gold", .kind = TKS_ATTRIBUTE_KIND_INTEGER, .integer = -BIG},
        {.key = "height", .kind = TKS_ATTRIBUTE_KIND_NUMBER, .number = 1.75},
        {.key = "title", .kind = TKS_ATTRIBUTE_KIND_TEXT, .text = "baker"},
        {.key = "vip", .kind = TKS_ATTRIBUTE_KIND_FLAG, .flag = 200},
    };
    TksProfile profile = {.name = "Åsa 猫", .attributes = attributes, .attributes_count = 4};
    TksLogin login = {.ticket = ask("ticket " BIG_TEXT), .scene = MEADOW, .profile = &profile};
    OK(tks_scene_log_in(scene, &login));
    TksPlacement placed = EXPECT(scene, PLACED)->placed;
    CHECK(placed.player == BIG && placed.zone == 1 && placed.scene == MEADOW && placed.line == 1);
    CHECK(!placed.has_resumed && placed.interest.kind == TKS_INTEREST_KIND_GRID && placed.interest.view_cap == 30);
    OK(tks_scene_ready(scene));
    EXPECT(scene, ARRIVED);

    const TksAppearance *appeared = &EXPECT(watcher, APPEARED)->appeared;
    CHECK(appeared->who.id == BIG && !appeared->who.is_npc && appeared->entered);
    check_attributes(&appeared->profile);
    // What is lent can be passed straight back.
    TELL(tks_scene_set_profile, watcher, &appeared->profile);
    check_attributes(&EXPECT(scene, PROFILE_CHANGED)->profile_changed.profile);

    TksPosition path[] = {{1, 2, 3}, {4, 5, 6}};
    TksSceneMotion motion = {.position = placed.position, .facing = 90, .speed = 5, .path = path, .path_count = 2};
    TELL(tks_scene_report, scene, &motion);
    const TksMove *move = &EXPECT(watcher, MOVED)->moved;
    CHECK(move->who.id == BIG && near(move->motion.position.z, placed.position.z) && near(move->motion.facing, 90));
    CHECK(!move->motion.stopped && move->motion.speed == 5);
    CHECK(move->motion.path_count == 2 && near(move->motion.path[1].y, 5));
    TELL(tks_scene_report, scene, (&(TksSceneMotion){.position = placed.position, .stopped = true}));
    CHECK(EXPECT(watcher, MOVED)->moved.motion.stopped);
    TELL(tks_scene_report, scene, &(TksSceneMotion){.position.x = 9999});
    TksCorrection correction = EXPECT(scene, CORRECTED)->corrected;
    CHECK(correction.reason == TKS_REASON_OUT_OF_BOUNDS && near(correction.position.x, placed.position.x));

    for (TksAudience audience = TKS_AUDIENCE_VIEW; audience <= TKS_AUDIENCE_PLAYER; audience++) {
        TELL(tks_scene_send, scene, audience, 2, 40 + audience, "hi", 2);
        TksSceneMessage message = EXPECT(watcher, MESSAGE)->message;
        CHECK(message.has_sender && message.sender == BIG && message.kind == 40 + audience);
        CHECK(holds(message.data, "hi"));
    }
    TELL(tks_scene_send, watcher, TKS_AUDIENCE_PLAYER, BIG, 1, NULL, 0);
    CHECK(holds(EXPECT(scene, MESSAGE)->message.data, ""));
    ask("tell " BIG_TEXT " news");
    TksSceneMessage news = EXPECT(scene, MESSAGE)->message;
    CHECK(!news.has_sender && holds(news.data, "news"));

    ask("room quick " BIG_TEXT);
    TksSeatNotice seat = EXPECT(scene, SEATED)->seated;
    CHECK(seat.room && !strcmp(seat.token, ask("token 0")));
    CHECK(EXPECT(watcher, PROFILE_CHANGED)->profile_changed.profile.in_battle);

    const TksSceneState *state;
    UNTIL(tks_scene_state(scene, &state) == TKS_OK && state->has_round_trip) OK(tks_scene_poll(scene));
    CHECK(state->round_trip_us > 0 && state->has_server_time && state->server_time_us > 0);

    // The logout comes before the watcher can confirm it.
    OK(tks_scene_send(scene, TKS_AUDIENCE_PLAYER, 2, 50, "bye", 3));
    OK(tks_scene_log_out(scene));
    TksSentMessage lost;
    do lost = EXPECT(scene, UNDELIVERED)->undelivered;
    while (lost.kind != 50);
    CHECK(lost.has_to && lost.to.id == 2 && !lost.to_scene && holds(lost.data, "bye"));
    CHECK(EXPECT(scene, CLOSED)->closed.reason == TKS_REASON_LOGGED_OUT);
    FAILS(tks_scene_report(scene, &motion), TKS_OUT_OF_TURN, "closed");
    TksDeparture left = EXPECT(watcher, LEFT)->left;
    CHECK(left.who.id == BIG && left.exited);
    tks_scene_free(scene);
    tks_scene_free(watcher);
}

// Takes the events, as a game does before it draws.
static const TksScenePose *pose_of(TksScene *scene, uint64_t id) {
    const TksSceneEvent *event;
    const TksScenePose *pose;
    OK(tks_scene_poll(scene));
    while (tks_scene_next_event(scene, &event) == TKS_OK) {
    }
    TksStatus status = tks_scene_pose(scene, id, &pose);
    CHECK(status == (pose ? TKS_OK : TKS_NOTHING));
    return pose;
}

void test_poses(void) {
    const char *server = ask("server");
    TksPlacement placed;
    TksScene *scene = enter(server, (TksLogin){.ticket = ask("ticket " BIG_TEXT)}, &placed);
    TksScene *watcher = enter(server, (TksLogin){.ticket = ask("ticket 2")}, NULL);
    TksPosition start = placed.position, far = {start.x - 15, 0, start.z}, end = {start.x - 6, 0, start.z};
    const TksSceneView *view;
    OK(tks_scene_view(watcher, &view));
    CHECK(view->poses_count > 1 && view->poses[0].who.id == BIG && near(view->poses[0].position.x, start.x));
    CHECK(!view->poses[0].moving && pose_of(watcher, view->poses[1].who.id)->who.is_npc && !pose_of(watcher, 2));

    const TksScenePose *pose;
    TELL(tks_scene_report, scene, (&(TksSceneMotion){.position = start, .speed = 1, .path = &far, .path_count = 1}));
    UNTIL((pose = pose_of(watcher, BIG))->position.x < start.x - 0.1f) OK(tks_scene_poll(scene));
    CHECK(pose->moving && near(pose->facing, 270) && pose->position.x > far.x);
    TELL(tks_scene_report, scene, (&(TksSceneMotion){.position = start, .speed = 30, .path = &end, .path_count = 1}));
    UNTIL(!(pose = pose_of(watcher, BIG))->moving) OK(tks_scene_poll(scene));
    CHECK(near(pose->position.x, end.x));

    FAILS(tks_scene_set_snap_distance(watcher, -1), TKS_INVALID, "0 or more");
    OK(tks_scene_set_snap_distance(watcher, 5));
    TELL(tks_scene_report, scene, (&(TksSceneMotion){.position = start, .stopped = true}));
    UNTIL((pose = pose_of(watcher, BIG))->position.x > end.x + 0.1f) OK(tks_scene_poll(scene));
    CHECK(near(pose->position.x, start.x));

    OK(tks_scene_log_out(scene));
    UNTIL(!pose_of(watcher, BIG)) OK(tks_scene_poll(scene));
    tks_scene_free(scene);
    tks_scene_free(watcher);
}

static void go(TksScene *scene, TksDestinationKind kind, uint32_t id, TksDestination rest) {
    rest.kind = kind;
    rest.id = id;
    TELL(tks_scene_transfer, scene, &rest);
}

static uint32_t arrive(TksScene *scene) {
    uint32_t id = EXPECT(scene, PLACED)->placed.scene;
    OK(tks_scene_ready(scene));
    EXPECT(scene, ARRIVED);
    return id;
}

void test_walls(void) {
    TksScene *scene = enter(ask("server"), (TksLogin){.ticket = ask("ticket 2"), .scene = CITY}, NULL);
    // There is a house from z = 43 to 53 here, and players keep 0.8 from it.
    TksPosition front = {14, 0, 40}, inside = {15, 0, 48}, slid;
    float share;
    CHECK(tks_scene_first_wall(scene, &front, &inside, &share) == TKS_NOTHING);
    OK(tks_scene_want_walls(scene));
    TksMapWalls walls = EXPECT(scene, WALLS_CHANGED)->walls_changed;
    CHECK(walls.lines_count > walls.faces_count && walls.faces_count > 80 && !walls.doors_count);
    CHECK(!walls.lines[walls.lines_count - 1].has_door);
    OK(tks_scene_slide(scene, &front, &inside, &slid));
    OK(tks_scene_first_wall(scene, &front, &inside, &share));
    CHECK(near(slid.x, 15) && near(slid.z, 42.2f) && share == 0.375f);
    TELL(tks_scene_report, scene, &(TksSceneMotion){.position = slid});
    TELL(tks_scene_report, scene, &(TksSceneMotion){.position = inside});
    TksCorrection correction = EXPECT(scene, CORRECTED)->corrected;
    CHECK(correction.reason == TKS_REASON_OFF_MAP && near(correction.position.z, slid.z));
    tks_scene_free(scene);
}

void test_transfers(void) {
    const TksDestination alone = {0};
    const char *server = ask("server");
    TksScene *mate = enter(server, (TksLogin){.ticket = ask("ticket 2")}, NULL);
    TksScene *scene = enter(server, (TksLogin){.ticket = ask("ticket 1")}, NULL);

    go(scene, TKS_DESTINATION_KIND_PORTAL, NORTH_GATE, alone);
    CHECK(EXPECT(scene, TRANSFER_REFUSED)->transfer_refused.reason == TKS_REASON_OUT_OF_REACH);
    go(scene, TKS_DESTINATION_KIND_SCENE, MEADOW, (TksDestination){.line = 1000});
    CHECK(EXPECT(scene, TRANSFER_REFUSED)->transfer_refused.reason == TKS_REASON_NOT_FOUND);
    go(scene, TKS_DESTINATION_KIND_PORTAL, MARKET, alone);
    CHECK(EXPECT(scene, JUMPED)->jumped.position.x > 290);
    EXPECT(scene, ARRIVED);

    ask("invite 1 " BIG_TEXT);
    go(scene, TKS_DESTINATION_KIND_GUILD, GUILD_HALL, (TksDestination){.guild = BIG});
    CHECK(arrive(scene) == GUILD_HALL);
    go(scene, TKS_DESTINATION_KIND_BACK, 0, alone);
    CHECK(arrive(scene) == CITY);

    const TksTeam *team;
    CHECK(tks_scene_team(scene, &team) == TKS_NOTHING && !team);
    ask("team 1 2");
    team = &EXPECT(mate, TEAM_CHANGED)->team_changed;
    CHECK(team->id == 1 && team->leader == 1 && team->members_count == 2 && team->members[1] == 2 && !*team->code);
    go(scene, TKS_DESTINATION_KIND_SCENE, MEADOW, (TksDestination){.team = true});
    CHECK(arrive(scene) == MEADOW && arrive(mate) == MEADOW);
    OK(tks_scene_team(scene, &team));
    CHECK(team->id == 1 && team->leader == 1 && team->members_count == 2 && team->members[1] == 2);
    ask("team 1 3");
    CHECK(EXPECT(mate, TEAM_CHANGED)->team_changed.members_count == 0 && tks_scene_team(mate, &team) == TKS_NOTHING);
    go(scene, TKS_DESTINATION_KIND_SCENE, PEAK, alone);
    CHECK(EXPECT(scene, CASTING)->casting.duration_us == 3000000);
    tks_scene_free(scene);
    tks_scene_free(mate);
}

void test_resume(void) {
    const char *server = ask("server");
    TksPlacement first;
    TksScene *scene = enter(ask("relay"), (TksLogin){.ticket = ask("ticket " BIG_TEXT)}, &first);

    ask("cut");
    CHECK(EXPECT(scene, DROPPED)->dropped.reason == TKS_REASON_DISCONNECTED);
    FAILS(tks_scene_send(scene, TKS_AUDIENCE_VIEW, 0, 1, NULL, 0), TKS_OUT_OF_TURN, "resumed");
    TksPlacement again = EXPECT(scene, PLACED)->placed;
    CHECK(again.has_resumed && !again.load && again.instance == first.instance);
    TksWho npc = EXPECT(scene, APPEARED)->appeared.who;
    CHECK(npc.is_npc && npc.id > TKS_NPC_ID_BASE);
    FAILS(tks_scene_send(scene, TKS_AUDIENCE_PLAYER, npc.id, 1, NULL, 0), TKS_INVALID, "an NPC's");
    FAILS(tks_scene_send(scene, TKS_AUDIENCE_NPC, 1, 1, NULL, 0), TKS_INVALID, "not an NPC's");
    OK(tks_scene_send(scene, TKS_AUDIENCE_NPC, npc.id, 1, NULL, 0));
    OK(tks_scene_send(scene, TKS_AUDIENCE_NPC, TKS_NPC_ID_BASE + 999, 1, NULL, 0));
    CHECK(!strcmp(EXPECT(scene, REFUSED)->refused.detail, "NPC 999 is not here"));

    const TksSceneState *state;
    OK(tks_scene_state(scene, &state));
    TksScene *other = connect_to(server, (TksLogin){.resume_token = state->resume_token}, NULL);
    tks_scene_free(scene);
    again = EXPECT(other, PLACED)->placed;
    CHECK(again.has_resumed && again.load && again.player == BIG);
    tks_scene_free(other);
}

void test_redirect(void) {
    const char *server = ask("server");
    TksScene *scene = enter(server, (TksLogin){.ticket = ask("ticket " BIG_TEXT)}, NULL);
    const char *next = ask("drain");
    CHECK(!strcmp(EXPECT(scene, REDIRECTED)->redirected.address, next));
    CHECK(EXPECT(scene, PLACED)->placed.player == BIG);
    ask("tell " BIG_TEXT " welcome");
    CHECK(holds(EXPECT(scene, MESSAGE)->message.data, "welcome"));
    tks_scene_free(scene);
}
