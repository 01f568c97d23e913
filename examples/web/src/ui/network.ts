// The panel with the lag slider and the measured round trip.
import { lag } from '../lag';
import { find, write } from './page';

/** An arena rewinds by 250 ms at most, of which the interpolation takes about half. */
const REWOUND_ROUND_TRIP_MS = 130;

export function listenToSlider(): void {
  const slider = find<HTMLInputElement>('lag');
  const apply = () => {
    lag.roundTripMs = slider.valueAsNumber;
    write(find('added'), `${lag.roundTripMs} ms`);
  };
  slider.addEventListener('input', apply);
  apply();

  // A phone that is held sideways has no room for the panel, until the player opens it.
  const isLow = matchMedia('(max-height: 500px)');
  const fold = () => (find<HTMLDetailsElement>('network-details').open = !isLow.matches);
  isLow.addEventListener('change', fold);
  fold();
}

export function showRoundTrip(roundTripMs: number | undefined): void {
  const isLong = (roundTripMs ?? 0) > REWOUND_ROUND_TRIP_MS;
  write(find('round-trip'), roundTripMs === undefined ? '…' : `${Math.round(roundTripMs)} ms`);
  find('round-trip').classList.toggle('long', isLong);
  write(
    find('rewind'),
    isLong ? 'Too late to rewind fully: lead your target.' : 'The server rewinds: aim at what you see.',
  );
}
