// The protocol's enums by the names that the HTTP API and the logs use too.
import * as room from '../generated/tickshard/v1/room.js';
import * as stream from '../generated/tickshard/v1/stream.js';

/** Why something was refused, or a stream closed. */
export type Reason = Lowercase<keyof typeof stream.Reason>;
/** How far a search for a seat is. It ends once, as `matched`, `cancelled` or `expired`. */
export type EntryState = Lowercase<keyof typeof stream.EntryState>;
/** Why a room, or one link to it, ended. */
export type EndReason = Lowercase<keyof typeof room.EndReason>;
/** How far a seat takes part. */
export type Presence = Lowercase<keyof typeof room.Presence>;
/** How far the seats' reports of the end match. */
export type Agreement = Lowercase<keyof typeof room.Agreement>;
/** What became of a claim. */
export type ClaimOutcome = Lowercase<keyof typeof room.ClaimOutcome>;

export interface Refusal {
  reason: Reason;
  /** For people, in English. */
  detail: string;
}

export interface End {
  reason: EndReason;
  /** For people, in English. */
  detail: string;
}

/** A value that this client does not know is taken as the enum's first. */
function namer<Name>(values: Record<string, number>): (value: number) => Name {
  const names = Object.keys(values);
  return (value) => (names.find((name) => values[name] === value) ?? names[0])?.toLowerCase() as Name;
}

export const reasonOf = namer<Reason>(stream.Reason);
export const entryStateOf = namer<EntryState>(stream.EntryState);
export const presenceOf = namer<Presence>(room.Presence);
export const agreementOf = namer<Agreement>(room.Agreement);
export const outcomeOf = namer<ClaimOutcome>(room.ClaimOutcome);
const endReasonOf = namer<EndReason>(room.EndReason);

export function refusalOf({ reason, detail }: stream.Refusal): Refusal {
  return { reason: reasonOf(reason), detail };
}

export function endOf({ reason, detail }: room.End): End {
  return { reason: endReasonOf(reason), detail };
}
