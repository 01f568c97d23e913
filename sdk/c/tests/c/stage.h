// What the tests share. tests/outside/test_c.py runs each under valgrind, and answers what it asks for.

#pragma once

#include <stdbool.h>
#include <string.h>

#include "tickshard.h"

// No double holds it.
#define BIG 9007199254740993
#define BIG_TEXT "9007199254740993"

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OK(call) CHECK((call) == TKS_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(tks_last_error(), words))
// Repeats the statement that follows, for 30 s at most.
#define UNTIL(condition) for (double began = now(); !(condition); nap(), CHECK(now() - began < 30))
// The next event of a kind. Those before it are skipped.
#define EXPECT(scene, kind) expect(scene, TKS_SCENE_EVENT_##kind, __FILE__, __LINE__)
// Makes a call on a scene, and sends it off.
#define TELL(function, scene, ...) (OK(function(scene, __VA_ARGS__)), OK(tks_scene_poll(scene)))

_Noreturn void fail(const char *file, int line, const char *what);
double now(void);
void nap(void);
// Calls a method of the Stage. The last eight answers are kept.
const char *ask(const char *request);
bool holds(TksBytes bytes, const char *text);
bool near(float left, float right);

const TksSceneEvent *expect(TksScene *scene, TksSceneEventKind kind, const char *file, int line);
TksScene *connect_to(const char *server, TksLogin login, const TksOptions *options);
// Logs in, and waits until the view is whole.
TksScene *enter(const char *server, TksLogin login, TksPlacement *placement);

void test_sight(void), test_poses(void), test_walls(void), test_transfers(void), test_resume(void), test_redirect(void);
void test_queues(void), test_teams(void), test_listing(void);
void test_lockstep(void), test_hosts(void), test_party(void);
void test_arena(void), test_fields(void), test_guests(void);
void test_transports(void), test_garbage(void), test_misuse(void);
