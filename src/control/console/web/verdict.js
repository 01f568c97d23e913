// How a room ended, in words: its reason, its verdict, and what each seat reported.

/** @typedef {{ agreement: string, result: string, dissenters: number[], unheard_sides: number[] }} Verdict */
/** @typedef {{ presence: string, away_ms: number, exit: { how: string, frame: number } | null, report: string | null, report_frame?: number | null, withdrawn: boolean, desynced: boolean }} SeatResult */
/** @typedef {SeatResult & { seat: number, zone: number, player: string, side: number }} FormerSeat */
/**
 * @typedef {object} Result
 * @property {string} reason
 * @property {string} detail
 * @property {number} frames
 * @property {Verdict | null} verdict
 * @property {string | null} [cut_short_by]
 * @property {unknown} [data]
 * @property {SeatResult[]} seats
 * @property {FormerSeat[]} [former_seats]
 * @property {{ frame: number }[]} desyncs
 */

/** As text if it is plain text, and else as it is. @param {string} base64 */
function showReport(base64) {
  const bytes = atob(base64);
  if (!bytes) return h('span', { class: 'faint' }, 'empty');
  return /^[ -~]*$/.test(bytes) ? bytes : `${base64} (base64)`;
}

/** @param {Verdict} verdict @param {SeatResult[]} seats @param {number[]} sides By seat. */
function verdictFacts({ agreement, result, unheard_sides: unheard }, seats, sides) {
  const noResult = {
    disputed: 'None, since the reports differ.',
    unconfirmed: 'None, since a true report and an early lie look the same. Check the reports against the replay.',
  }[agreement];
  /** A side that reported the result and left at once is unheard too, but may well have won. @param {number} side */
  const forfeits = (side) => !noResult && !seats.some((seat, index) => sides[index] === side && seat.report === result);
  /** @param {number} side */
  const describe = (side) => {
    if (noResult) return `side ${side}`;
    return `side ${side}, which ${forfeits(side) ? 'went before the end' : 'reported the same and left'}`;
  };
  return {
    Verdict: unheard.some(forfeits) ? pill(`${agreement}, by forfeit`, 'warn') : statePill(agreement),
    'Not heard': unheard.map(describe).join('; '),
    Result: noResult ? h('span', { class: 'faint' }, noResult) : showReport(result),
  };
}

/** @param {Result} result @param {number[]} sides By seat. */
function resultFacts({ reason, detail, verdict, cut_short_by, seats, desyncs }, sides) {
  const mayComeLate = reason === 'crashed' && !!latest?.cluster;
  return {
    ...(verdict ? verdictFacts(verdict, seats, sides) : { Why: reason.replaceAll('_', ' '), Detail: detail }),
    'Cut short by': cut_short_by?.replaceAll('_', ' '),
    Note: mayComeLate && 'If its host was only cut off, the backend gets the true result as room.late_result.',
    Desyncs: desyncs.map((desync) => `frame ${count(desync.frame)}`).join(', '),
  };
}

/** @param {SeatResult} seat @param {Verdict | null} verdict @param {boolean} dissents */
function resultCells(seat, verdict, dissents) {
  const flaws = { desynced: seat.desynced, withdrawn: seat.withdrawn, dissents };
  const pills = Object.entries(flaws).flatMap(([flaw, has]) => (has ? [pill(flaw, 'bad'), ' '] : []));
  const takesReports = verdict?.agreement !== 'ruled';
  return [
    statePill(seat.presence),
    clock(seat.away_ms / 1000),
    seat.exit && `${seat.exit.how.replace('_', ' ')} at frame ${count(seat.exit.frame)}`,
    seat.report === null ? takesReports && h('span', { class: 'faint' }, 'none') : showReport(seat.report),
    typeof seat.report_frame === 'number' && `frame ${count(seat.report_frame)}`,
    h('span', {}, ...pills),
  ];
}

/** What an arena's rules gave the backend. @param {Result} result */
function dataCard({ data }) {
  return data !== undefined && data !== null && card('Result data', h('pre', {}, JSON.stringify(data, null, 2)));
}
