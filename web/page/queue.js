// Running and planned jobs on one time axis.
import {byId, dot, duration, fill, make, note, number, span, table, track} from './dom.js';

const HOUR = 3600;
const STEPS = [60, 300, 900, HOUR, 3 * HOUR, 6 * HOUR, 24 * HOUR, 48 * HOUR];
const MOST_TICKS = 6;

/** The stretch of time to show, as a function from a moment to its share of the width. */
function scale(jobs, now) {
    const within = (seconds, most) => Math.min(Math.max(seconds, STEPS[0]), most);
    const ahead = within(Math.max(...jobs.map((job) => job.ends_by ?? job.start_time ?? now)) - now,
                         7 * 24 * HOUR);
    const behind = within(now - Math.min(...jobs.map((job) => job.start_time ?? now)), 24 * HOUR);
    const step = STEPS.find((size) => (ahead + behind) / size <= MOST_TICKS) ?? STEPS.at(-1);
    const from = now - Math.max(behind, step / 2);
    const share = (moment) => (moment - from) / (now + ahead + step / 4 - from);
    const ticks = [];

    for (let i = -Math.max(Math.floor(behind / step - 0.25), 0); i * step <= ahead; i++) {
        const label = i ? `${i > 0 ? '+' : ''}${duration(i * step)}` : 'now';

        ticks.push(span('span', share(now + i * step), null, label));
    }
    return {share, axis: make('div.axis', ticks)};
}

function row(job, share, now) {
    const waits = job.state === 'PENDING';
    const state =
        dot(waits ? 'warn' : 'busy', waits ? job.reason ?? 'waiting' : job.state.toLowerCase());
    const bar = job.start_time === null ?
        null :
        span(waits ? 'div.tone-warn.hollow' : 'div.tone-busy', share(job.start_time),
             share(job.ends_by ?? Infinity));

    state.title = job.cause ?? job.nodelist ?? '';
    return [
        job.id, make('span.long', job.name), job.user, job.partition, job.nodes, state,
        track(bar, span('div.now', share(now), null))
    ];
}

export function showQueue(jobs, counts, now) {
    const {share, axis} = scale(jobs, now);
    const byStart = (a, b) =>
        (a.start_time ?? Number.MAX_VALUE) - (b.start_time ?? Number.MAX_VALUE);
    const rows = [...jobs].sort(byStart).map((job) => row(job, share, now));
    const totals = `${number(counts.running)} running, ${number(counts.pending)} waiting`;

    fill(byId('queue'), make('div.bar', make('h2', 'Queue'), note(totals)),
         rows.length ? table(['Job', 'Name', 'User', 'Partition', 'Nodes', 'State', axis], rows) :
                       note('No job is running or waiting.'));
}
