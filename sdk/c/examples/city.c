// Walks east in the demo city for two seconds, and prints whom it meets.

#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tickshard.h"

enum { STEPS = 20, GREETING = 1 };

// Returns whether it ended by its own logout.
static bool stroll(TksScene *city) {
    TksSceneMotion me = {0};
    int steps = -1;
    while (tks_scene_poll(city) == TKS_OK) {
        const TksSceneEvent *event;
        while (tks_scene_next_event(city, &event) == TKS_OK) {
            switch (event->kind) {
            case TKS_SCENE_EVENT_PLACED:
                printf("player %" PRIu64 " is in scene %" PRIu32 "\n", event->placed.player, event->placed.scene);
                me.position = event->placed.position;
                steps = 0;
                if (event->placed.load) {
                    tks_scene_ready(city); // A real game loads the map first.
                }
                break;
            case TKS_SCENE_EVENT_APPEARED:
                printf("%s is here\n", event->appeared.profile.name);
                if (!event->appeared.who.is_npc) {
                    tks_scene_send(city, TKS_AUDIENCE_PLAYER, event->appeared.who.id, GREETING, "hello", 5);
                }
                break;
            case TKS_SCENE_EVENT_MESSAGE:
                printf("someone says %.*s\n", (int)event->message.data.size, (const char *)event->message.data.data);
                break;
            case TKS_SCENE_EVENT_REFUSED:
                fprintf(stderr, "refused: %s\n", event->refused.detail);
                return false;
            case TKS_SCENE_EVENT_CLOSED:
                printf("closed: %s\n", event->closed.detail);
                return event->closed.reason == TKS_REASON_LOGGED_OUT;
            default:
                break;
            }
        }

        if (steps >= 0 && ++steps < STEPS) {
            me.position.x += 0.5f;
            tks_scene_report(city, &me); // It fails only while the library is resuming a dropped stream.
        } else if (steps == STEPS) {
            tks_scene_log_out(city);
        }
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    }
    return false;
}

int main(int count, char **arguments) {
    if (count < 2) {
        fprintf(stderr, "usage: city PLAYER_ID [ADDRESS]\n");
        return 2;
    }
    // A real game sets `.ticket` to what its backend signed.
    TksProfile profile = {.name = "A guest in C"};
    TksLogin login = {.development = true, .zone = 1, .player = strtoull(arguments[1], NULL, 10), .profile = &profile};
    TksScene *city;
    if (tks_scene_connect(count > 2 ? arguments[2] : "127.0.0.1:7400", &login, NULL, &city) != TKS_OK) {
        fprintf(stderr, "%s\n", tks_last_error());
        return 1;
    }
    bool logged_out = stroll(city);
    tks_scene_free(city);
    return !logged_out;
}
