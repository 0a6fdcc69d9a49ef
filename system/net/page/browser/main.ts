/** Fetches the view again and again, and draws it. */
import type { View } from '../view.js';
import { drawCharts } from './charts.js';
import { fill, find, setText } from './dom.js';
import { drawGroups } from './groups.js';
import { drawTree } from './tree.js';

const REFRESH_MS = 1000;
const TIMEOUT_MS = 5000;
/** The pause is at least this many times as long as the answer took, to spare a busy host. */
const PAUSE_FACTOR = 10;

const pause = find('#pause');
const isPaused = (): boolean => pause.ariaPressed === 'true';

function showState(state: 'live' | 'paused' | 'lost', text: string): void {
  document.body.dataset.state = state;
  setText(find('#state'), text);
}

function drawDiagnosis({ diagnosis }: View): void {
  const well = diagnosis.length === 0;
  find('#diagnosis').dataset.verdict = well ? 'well' : 'troubled';
  setText(find('#verdict'), well ? 'Nothing is stuck' : 'Needs attention');
  fill(find('#sentences'), 'sentence', diagnosis, setText);
  document.title = well ? 'Spillway' : `(${diagnosis.length}) Spillway`;
}

async function fetchView(): Promise<View | undefined> {
  try {
    const response = await fetch('view.json', { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return response.ok ? ((await response.json()) as View) : undefined;
  } catch {
    return undefined;
  }
}

async function refresh(): Promise<void> {
  if (isPaused() || document.hidden) return void setTimeout(() => void refresh(), REFRESH_MS);
  const startMs = performance.now();
  const view = await fetchView();
  const pauseMs = Math.max(REFRESH_MS, PAUSE_FACTOR * (performance.now() - startMs));
  setTimeout(() => void refresh(), Math.min(pauseMs, TIMEOUT_MS));
  if (isPaused()) return;
  if (!view) return showState('lost', 'No answer: it has closed, or its event loop is blocked');
  showState('live', 'Live');
  for (const draw of [drawDiagnosis, drawCharts, drawGroups, drawTree]) draw(view);
}

pause.addEventListener('click', () => {
  pause.ariaPressed = String(!isPaused());
  showState('paused', isPaused() ? 'Paused' : 'Resuming');
});

await refresh();
