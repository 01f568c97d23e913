#define _POSIX_C_SOURCE 200809L

#include "stage.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: %s (the last error was: %s)\n", file, line, what, tks_last_error());
    exit(1);
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
}

const char *ask(const char *request) {
    static char answers[8][2048];
    static size_t asked;
    char *answer = answers[asked++ % 8];
    printf("%s\n", request);
    fflush(stdout);
    CHECK(fgets(answer, sizeof answers[0], stdin));
    answer[strcspn(answer, "\n")] = 0;
    for (char *tab; (tab = strchr(answer, '\t'));) {
        *tab = '\n';
    }
    return answer;
}

bool holds(TksBytes bytes, const char *text) {
    return bytes.size == strlen(text) && !memcmp(bytes.data, text, bytes.size);
}

bool near(float left, float right) {
    return left - right < 0.06f && right - left < 0.06f;
}

const TksSceneEvent *expect(TksScene *scene, TksSceneEventKind kind, const char *file, int line) {
    for (double began = now(); now() - began < 30; nap()) {
        const TksSceneEvent *event;
        OK(tks_scene_poll(scene));
        while (tks_scene_next_event(scene, &event) == TKS_OK) {
            if (event->kind == kind) {
                return event;
            } else if (event->kind == TKS_SCENE_EVENT_CLOSED) {
                fail(file, line, event->closed.detail);
            }
        }
    }
    fail(file, line, "the event did not come");
}

TksScene *connect_to(const char *server, TksLogin login, const TksOptions *options) {
    TksScene *scene;
    OK(tks_scene_connect(server, &login, options, &scene));
    return scene;
}

TksScene *enter(const char *server, TksLogin login, TksPlacement *placement) {
    TksScene *scene = connect_to(server, login, NULL);
    TksPlacement placed = EXPECT(scene, PLACED)->placed;
    CHECK(placed.load);
    OK(tks_scene_ready(scene));
    EXPECT(scene, ARRIVED);
    if (placement) {
        *placement = placed;
    }
    return scene;
}

int main(int count, char **arguments) {
#define TEST(name) {#name, test_##name}
    const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {TEST(sight),    TEST(poses),    TEST(walls),      TEST(transfers), TEST(resume),
                 TEST(redirect), TEST(lockstep), TEST(hosts),      TEST(party),     TEST(arena),
                 TEST(fields),   TEST(guests),   TEST(transports), TEST(garbage),   TEST(misuse),
                 TEST(queues),   TEST(teams),    TEST(listing)};
    for (size_t i = 0; count == 2 && i < sizeof tests / sizeof *tests; i++) {
        if (!strcmp(arguments[1], tests[i].name)) {
            tests[i].run();
            return 0;
        }
    }
    return 2;
}
