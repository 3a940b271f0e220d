// The rollout, usage and fabric panels.
import {byId, counted, dot, fill, group, make, note, number, span, table, track} from './dom.js';

const STAGE_TONES = {
    'done': 'good',
    'failed': 'bad',
    'going back': 'bad',
    'queued': 'busy',
    'fetching': 'busy',
    'planning': 'off',
    'away': 'off',
    'skipped': 'off',
};
const MOST_ROWS = 100;
const MOST_USERS = 5;

const heading = (title, text) => make('div.bar', make('h2', title), note(text));

export function showRollout(rollouts) {
    const rollout = rollouts.findLast(({state}) => state === 'running' || state === 'paused') ??
        rollouts.at(-1);

    byId('rollout').hidden = !rollout;
    if (!rollout)
        return;
    const toneOf = ({stage}) => STAGE_TONES[stage] ?? 'moving';
    const order = ['good', 'bad', 'moving', 'busy', 'off'];
    const groups =
        [...rollout.groups].sort((a, b) => order.indexOf(toneOf(a)) - order.indexOf(toneOf(b)));
    let before = 0;
    const piece = (part) => span(`div.tone-${toneOf(part)}`, before / rollout.total,
                                 (before += part.count) / rollout.total);
    const row = (part) => [make('span.long', part.nodes),
                           dot(toneOf(part), part.stage + (part.canary ? ' (canary)' : '')),
                           [part.from, part.to].filter(Boolean).join(' → '), part.way,
                           part.detail ?? part.why];
    const holding =
        rollout.total_jobs ? `, ${counted(rollout.total_jobs, 'job')} on the old version` : '';

    fill(byId('rollout'),
         heading(`Rollout ${rollout.id}${rollout.image ? ` to ${rollout.image}` : ''}`,
                 `${rollout.state}: ${number(rollout.done)} of ${
                     counted(rollout.total, 'node')} done${holding}`),
         track(groups.map(piece)), rollout.failure ? make('p.bad', rollout.failure) : null,
         table(['Nodes', 'Stage', 'Version', 'Way', 'Why'], groups.slice(0, MOST_ROWS).map(row)));
}

function quotaBar({used_su, committed_su, quota_su}) {
    const used = used_su / quota_su;
    const tone = used >= 1 ? 'bad' : used >= 0.9 ? 'warn' : 'good';

    return track(
        span(`div.tone-${tone}`, 0, used),
        committed_su ? span('div.tone-busy.hollow', used, used + committed_su / quota_su) : null);
}

export function showUsage(lines) {
    const accounts = [...group(lines, (line) => line.account)].map(([name, members]) => {
        const total = members.find((line) => line.user === null) ?? {used_su: 0};
        const users = members.filter((line) => line.user !== null && line.used_su > 0)
                          .sort((a, b) => b.used_su - a.used_su);

        return [
            name ?? 'everyone',
            `${number(total.used_su)}${total.quota_su ? ` of ${number(total.quota_su)}` : ''}`,
            users.slice(0, MOST_USERS).map((line) => line.user).join(', '),
            total.quota_su ? quotaBar(total) : note('no quota'),
        ];
    });

    fill(byId('usage'), heading('Usage', 'service units in this period'),
         accounts.length ? table(['Account', 'Used', 'Most by', 'Quota'], accounts) :
                           note('No job has been charged.'));
}

/** `subnet` is null for someone who is no admin. */
export function showFabric(subnet) {
    if (!subnet?.scanned_at) {
        fill(byId('fabric'), heading('Fabric', ''),
             note(subnet ? '\'drover fabric scan\' brings an InfiniBand subnet here.' :
                           'An admin\'s token shows it.'));
        return;
    }
    const end = ({name, port}) => make('span.whole', `${name} port ${port}`);
    const bad = [...subnet.dead_links, ...subnet.links].filter((link) => link.faults.length);
    const troubled = new Set(bad.flatMap((link) => [link.a.guid, link.b.guid]));
    const switches =
        [...subnet.switches].sort((a, b) => a.name.localeCompare(b.name, 'en', {numeric: true}));
    const scanned = new Date(subnet.scanned_at * 1000)
                        .toLocaleString([], {dateStyle: 'medium', timeStyle: 'short'});

    fill(byId('fabric'),
         heading('Fabric', `${counted(subnet.links.length, 'link')}, scanned ${scanned}`),
         make('div.legend.scroll',
              switches.map(({guid, name}) => dot(troubled.has(guid) ? 'bad' : 'good', name))),
         bad.length ?
             table(['From', 'To', 'Fault'],
                   bad.slice(0, MOST_ROWS)
                       .map((link) => [end(link.a), end(link.b), link.faults.join('; ')])) :
             note('No link has a fault.'));
}
