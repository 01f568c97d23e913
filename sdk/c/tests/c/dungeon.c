#include "stage.h"

// The example dungeon. A command is the way along x and along z, and 1 stands still.
enum { HERO = 1, CHEST = 2 };

// A client, and what it has been told.
typedef struct {
    TksArena *room;
    uint8_t way[2];
    bool arrived, ended, saw_joining, saw_map, saw_ruby, saw_cy;
    int newcomers;
    TksArenaNewcomer newcomer;
    uint32_t commands_due;
} Client;

static Client join(const char *token) {
    Client client = {.way = {1, 1}};
    OK(tks_arena_join(token, "", NULL, &client.room));
    return client;
}

static bool is_text(const TksFieldValue *value, const char *text) {
    return value && value->kind == TKS_FIELD_KIND_TEXT && !strcmp(value->text, text);
}

static bool ends_with(const TksFieldValue *list, size_t count, const char *text) {
    return list && list->kind == TKS_FIELD_KIND_LIST && list->items_count == count &&
           is_text(&list->items[count - 1], text);
}

static void note_change(Client *client, const TksFieldChange *change) {
    if (!strcmp(change->field, "map")) {
        client->saw_map = !change->has_entity && ends_with(change->value, 1, "S..c#.c");
    } else if (!strcmp(change->field, "bag")) {
        client->saw_ruby = change->has_entity && ends_with(change->value, 2, "ruby");
    } else if (!strcmp(change->field, "name")) {
        client->saw_cy |= is_text(change->value, "Cy");
    }
}

static void tick(Client *clients, size_t count) {
    for (Client *client = clients; client < clients + count; client++) {
        uint32_t due;
        const TksArenaEvent *event;
        OK(tks_arena_poll(client->room));
        OK(tks_arena_advance(client->room, &due));
        while (tks_arena_next_event(client->room, &event) == TKS_OK) {
            switch (event->kind) {
            case TKS_ARENA_EVENT_ARRIVED:
                client->arrived = true;
                break;
            case TKS_ARENA_EVENT_CHANGED:
                note_change(client, &event->changed);
                break;
            case TKS_ARENA_EVENT_SEATED:
                client->newcomer = event->seated;
                client->newcomers++;
                break;
            case TKS_ARENA_EVENT_PRESENCE:
                client->saw_joining |= event->presence.seat == 1 && event->presence.presence == TKS_PRESENCE_JOINING;
                break;
            case TKS_ARENA_EVENT_ENDED:
                client->ended = true;
            }
        }
        client->commands_due += due;
        for (; due > 0 && !client->ended; due--) {
            OK(tks_arena_send_command(client->room, &(TksCommand){.data = client->way, .size = 2}, NULL));
        }
    }
}

// The hero of a seat as it is drawn, or null.
static const TksArenaEntity *hero(const Client *client, uint16_t seat) {
    const TksArenaView *view;
    OK(tks_arena_view(client->room, &view));
    for (const TksArenaEntity *entity = view->entities; entity < view->entities + view->entities_count; entity++) {
        if (entity->kind == HERO && entity->owner == seat) {
            return entity;
        }
    }
    return NULL;
}

static const TksFieldValue *field(const Client *client, const TksArenaEntity *entity, const char *name) {
    const TksFieldValue *value;
    TksStatus status = tks_arena_field(client->room, entity, name, &value);
    CHECK(status == (value ? TKS_OK : TKS_NOTHING));
    return value;
}

static const TksFieldValue *room_field(const Client *client, const char *name) {
    const TksFieldValue *value;
    TksStatus status = tks_arena_room_field(client->room, name, &value);
    CHECK(status == (value ? TKS_OK : TKS_NOTHING));
    return value;
}

// A torch is sent in thousandths, so only interpolation gives a number between two of those.
static bool is_between_steps(const TksFieldValue *torch) {
    CHECK(torch->kind == TKS_FIELD_KIND_NUMBER && torch->number >= 0 && torch->number <= 1);
    double part = torch->number * 1000 - (int)(torch->number * 1000);
    return part > 0.1 && part < 0.9;
}

void test_fields(void) {
    Client ada = join(ask("dungeon"));
    CHECK(!room_field(&ada, "map"));
    OK(tks_arena_ready(ada.room, NULL, 0));
    UNTIL(ada.arrived && hero(&ada, 0)) tick(&ada, 1);
    TksArenaEntity first = *hero(&ada, 0);
    CHECK(ada.saw_map && ends_with(room_field(&ada, "map"), 1, "S..c#.c"));
    CHECK(room_field(&ada, "chests_left")->kind == TKS_FIELD_KIND_INTEGER);
    CHECK(is_text(field(&ada, &first, "name"), "Åda") && ends_with(field(&ada, &first, "bag"), 1, "axe"));
    CHECK(field(&ada, &first, "look")->rotation.w == 1);
    CHECK(!field(&ada, &first, "map") && !room_field(&ada, "name"));
    CHECK(!field(&ada, &(TksArenaEntity){.id = 9999, .kind = HERO}, "name"));
    const TksFieldNames *names;
    OK(tks_arena_field_names(ada.room, HERO, &names));
    CHECK(names->names_count == 4 && !strcmp(names->names[0], "name") && !strcmp(names->names[3], "look"));
    OK(tks_arena_field_names(ada.room, CHEST, &names));
    CHECK(names->names_count == 0);
    UNTIL(is_between_steps(field(&ada, hero(&ada, 0), "torch"))) tick(&ada, 1);

    ada.way[0] = 2;
    UNTIL(ada.saw_ruby && room_field(&ada, "chests_left")->integer == 1) tick(&ada, 1);
    UNTIL(room_field(&ada, "found")->items_count == 1 && hero(&ada, 0)->position.x > 1) tick(&ada, 1);
    const TksFieldValue *found = room_field(&ada, "found"), *item;
    OK(tks_map_find(found, "ruby", &item));
    CHECK(item == found->items && !strcmp(item->key, "ruby") && item->integer == 1);
    CHECK(tks_map_find(found, "rub", &item) == TKS_NOTHING && !item);
    const TksFieldValue *look = field(&ada, hero(&ada, 0), "look");
    CHECK(look->kind == TKS_FIELD_KIND_ROTATION && near(look->rotation.y, 0.707f) && near(look->rotation.w, 0.707f));
    FAILS(tks_map_find(look, "ruby", &item), TKS_INVALID, "another kind");
    FAILS(tks_arena_field(ada.room, &first, "\xff", &item), TKS_INVALID, "`name` is not UTF-8");
    FAILS(tks_arena_field(ada.room, NULL, "name", &item), TKS_INVALID, "`entity` is null");
    // A copy keeps the numbers of its own time.
    double torch = field(&ada, hero(&ada, 0), "torch")->number;
    CHECK(field(&ada, &first, "torch")->number > torch + 0.005);

    tks_arena_free(ada.room);
    ada = join(ask("token 0"));
    UNTIL(ada.arrived && hero(&ada, 0)) tick(&ada, 1);
    CHECK(ada.saw_ruby && ends_with(field(&ada, hero(&ada, 0), "bag"), 2, "ruby"));
    tks_arena_free(ada.room);
}

void test_guests(void) {
    Client all[3] = {join(ask("dungeon"))}, *ada = &all[0], *watcher = &all[1], *mate = &all[2];
    OK(tks_arena_ready(ada->room, NULL, 0));
    UNTIL(ada->arrived) tick(all, 1);

    const TksArenaState *state;
    *watcher = join(ask("spectator 0"));
    OK(tks_arena_ready(watcher->room, NULL, 0));
    UNTIL(watcher->arrived && hero(watcher, 0)) tick(all, 2);
    OK(tks_arena_state(watcher->room, &state));
    CHECK(state->is_spectator && state->own == hero(watcher, 0)->id);
    CHECK(ends_with(field(watcher, hero(watcher, 0), "bag"), 1, "axe"));
    FAILS(tks_arena_send_command(watcher->room, &(TksCommand){0}, NULL), TKS_OUT_OF_TURN, "spectator");
    OK(tks_arena_state(ada->room, &state));
    CHECK(!state->is_spectator);

    *mate = join(ask("newcomer " BIG_TEXT " Ben"));
    OK(tks_arena_ready(mate->room, NULL, 0));
    UNTIL(ada->saw_joining && mate->arrived && hero(mate, 0)) tick(all, 3);
    CHECK(ada->newcomer.seat == 1 && ada->newcomer.player.player == BIG && !ada->newcomer.takes_over);
    CHECK(is_text(field(mate, hero(mate, 0), "name"), "Åda") && !field(mate, hero(mate, 0), "bag"));

    ask("newcomer 3 Cy 1");
    UNTIL(mate->ended && ada->saw_cy && watcher->saw_cy && watcher->newcomers == 2) tick(all, 3);
    CHECK(watcher->newcomer.seat == 1 && watcher->newcomer.player.player == 3 && watcher->newcomer.takes_over);
    CHECK(watcher->commands_due == 0);
    for (size_t i = 0; i < 3; i++) {
        tks_arena_free(all[i].room);
    }
}
