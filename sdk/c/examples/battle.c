// Plays one seat of a lockstep room. The whole game is a hash of its frames, which every language must agree on.

#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

#include "tickshard.h"

enum { LAST_INPUT = 60, LAST_FRAME = 120 };

typedef struct {
    uint64_t hash;
    uint32_t frames;
    size_t inputs;
    const char *verdict;
} Game;

// FNV-1a over a number's lowest bytes, the lowest first.
static void mix(Game *game, uint32_t value, int bytes) {
    for (int i = 0; i < bytes; i++) {
        game->hash = (game->hash ^ (uint8_t)(value >> 8 * i)) * 0x100000001b3;
    }
}

static void run(Game *game, const TksFrame *frame) {
    for (size_t i = 0; i < frame->events_count; i++) {
        if (frame->events[i]->kind == TKS_FRAME_EVENT_VERDICT) {
            TksAgreement agreement = frame->events[i]->verdict.agreement;
            game->verdict = agreement == TKS_AGREEMENT_AGREED     ? "agreed"
                            : agreement == TKS_AGREEMENT_MAJORITY ? "majority"
                            : agreement == TKS_AGREEMENT_DISPUTED ? "disputed"
                                                                  : "unconfirmed";
        }
    }
    game->frames++;
    game->inputs += frame->inputs_count;
    mix(game, frame->index, 4);
    mix(game, frame->seed, 4);
    for (size_t i = 0; i < frame->inputs_count; i++) {
        const TksFrameInput *input = &frame->inputs[i];
        mix(game, input->sender, 1);
        mix(game, input->kind, 4);
        for (size_t at = 0; at < input->data.size; at++) {
            mix(game, input->data.data[at], 1);
        }
    }
}

// A spectator's token runs the same code: the library turns its input and its report down.
static void act(TksLockstep *room, const Game *game, const TksFrame *frame) {
    if (frame->checked) {
        tks_lockstep_report_checksum(room, game->hash);
    }
    if (frame->index <= LAST_INPUT) {
        uint8_t data = (uint8_t)frame->index;
        tks_lockstep_send_input(room, NULL, 1, &data, 1, false, NULL);
    }
    if (frame->index == LAST_FRAME) {
        char result[17];
        snprintf(result, sizeof result, "%016" PRIx64, game->hash);
        tks_lockstep_report_end(room, result, 16);
    }
}

// Returns whether there was a verdict.
static bool play(TksLockstep *room, Game *game) {
    while (tks_lockstep_poll(room) == TKS_OK) {
        const TksLockstepEvent *event;
        while (tks_lockstep_next_event(room, &event) == TKS_OK) {
            if (event->kind == TKS_LOCKSTEP_EVENT_JOINED) {
                tks_lockstep_ready(room, "C", 1);
            } else if (event->kind == TKS_LOCKSTEP_EVENT_ENDED) {
                if (!game->verdict) {
                    fprintf(stderr, "%s\n", event->ended.detail);
                }
                return game->verdict;
            }
        }

        uint32_t due;
        const TksFrame *frame;
        tks_lockstep_frames_to_run(room, &due);
        for (; due > 0 && tks_lockstep_next_frame(room, &frame) == TKS_OK; due--) {
            run(game, frame);
            act(room, game, frame);
        }

        tks_lockstep_poll(room);
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    }
    fprintf(stderr, "%s\n", tks_last_error());
    return false;
}

int main(int count, char **arguments) {
    if (count != 2) {
        fprintf(stderr, "usage: battle TOKEN\n");
        return 2;
    }
    TksLockstep *room;
    if (tks_lockstep_join(arguments[1], "", NULL, &room) != TKS_OK) {
        fprintf(stderr, "%s\n", tks_last_error());
        return 1;
    }
    Game game = {.hash = 0xcbf29ce484222325};
    bool finished = play(room, &game);
    tks_lockstep_free(room);
    if (!finished) {
        return 1;
    }
    printf("frames=%" PRIu32 " hash=%016" PRIx64 " inputs=%zu verdict=%s\n", game.frames, game.hash, game.inputs,
           game.verdict);
    return 0;
}
