// How a room ended, in words: its reason, its verdict, and what each seat reported.

/** @typedef {{ agreement: string, result: string | null, dissenters: number[], unheard_sides: number[] }} Verdict */
/** @typedef {{ presence: string, away_ms: number, exit: { how: string, frame: number } | null, report: string | null, report_frame?: number | null, withdrawn: boolean, desynced: boolean }} SeatResult */
/**
 * @typedef {object} Result
 * @property {string} reason
 * @property {string} detail
 * @property {number} frames
 * @property {Verdict | null} verdict
 * @property {SeatResult[]} seats
 * @property {{ frame: number }[]} desyncs
 */

/** As text if it is plain text, and else as it is. @param {string} base64 */
function showReport(base64) {
  const bytes = atob(base64);
  if (!bytes) return h('span', { class: 'faint' }, 'empty');
  return /^[ -~]*$/.test(bytes) ? bytes : `${base64} (base64)`;
}

/** @param {Verdict} verdict */
function verdictFacts({ agreement, result, unheard_sides: unheard }) {
  const sides = `${unheard.length > 1 ? 'sides' : 'side'} ${new Intl.ListFormat('en').format(unheard.map(String))}`;
  const noResult = {
    disputed: 'None, since the reports differ.',
    unconfirmed: 'None, since a true report and an early lie look the same. Check the reports against the replay.',
  }[agreement];
  const isByForfeit = unheard.length > 0 && !noResult;
  return {
    Verdict: isByForfeit ? pill(`${agreement}, by forfeit`, 'warn') : statePill(agreement),
    'Not heard': unheard.length > 0 && (isByForfeit ? `${sides}, so the result is the others' word alone` : sides),
    Result: noResult ? h('span', { class: 'faint' }, noResult) : showReport(result ?? ''),
  };
}

/** @param {Result} result */
function resultFacts({ reason, detail, verdict, desyncs }) {
  return {
    ...(verdict ? verdictFacts(verdict) : { Why: reason.replaceAll('_', ' '), Detail: detail }),
    Desyncs: desyncs.map((desync) => `frame ${count(desync.frame)}`).join(', '),
  };
}

/** A room whose server crashed has nothing about its seats. @param {Result} result @param {number} index */
function resultCells({ seats, verdict }, index) {
  const seat = seats[index];
  if (!seat) return [];
  const flaws = { desynced: seat.desynced, withdrawn: seat.withdrawn, dissents: verdict?.dissenters.includes(index) };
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
