// One node: its boot, its checks and its log.
import {byId, counted, dot, fill, make, note, number, span, table, track} from './dom.js';
import {causeOf, stateDot} from './nodes.js';

const TONES = {
    done: 'good',
    running: 'busy',
    passed: 'good',
    failed: 'bad'
};

function timeline(stages) {
    const endOf = (stage) => stage.end_ms ?? stage.start_ms;
    const first = Math.min(...stages.map((stage) => stage.start_ms));
    // The image fills in for long after the boot, and would dwarf the rest.
    const ends = stages.filter(({stage}) => stage !== 'fill').map(endOf);
    const length = Math.max(...ends, first + 1) - first;
    const row = (stage) => [
        [stage.stage, stage.detail ? make('p.bad', stage.detail) : null],
        stage.end_ms === null ? 'running' :
                                `${((stage.end_ms - stage.start_ms) / 1000).toFixed(2)} s`,
        track(span(`div.tone-${TONES[stage.state]}`, (stage.start_ms - first) / length,
                   (endOf(stage) - first) / length)),
    ];

    return stages.length ? table(['Stage', 'Took', ''], stages.map(row)) :
                           note('It has not booted.');
}

function checks(results) {
    const row =
        (check) => [check.name,
                    dot(TONES[check.state] ?? 'off', check.flapping ? 'flapping' : check.state),
                    check.last_failure,
    ];

    return results.length ? table(['Check', 'State', 'Last failure'], results.map(row)) :
                            note('None has run.');
}

function summary(node) {
    const parts = [
        node.image, node.address, counted(node.cores, 'core'),
        `${number(node.memory_mib / 1024)} GiB`, node.gpus ? counted(node.gpus, 'GPU') : null
    ];

    return [make('p', stateDot(node), ' ', causeOf(node)), note(parts.filter(Boolean).join(' · '))];
}

/** `detail` and `log` are null for someone who is no admin. */
export function showNode(node, detail, log) {
    const before = byId('node').querySelector('pre');
    const following = !before || before.scrollTop + before.clientHeight >= before.scrollHeight - 1;

    if (!detail) {
        fill(byId('node'), summary(node),
             note('An admin\'s token shows its boot, checks and log.'));
        return;
    }
    fill(byId('node'), summary(detail), make('h3', 'Boot'), timeline(detail.timeline),
         make('h3', 'Checks'), checks(detail.checks), make('h3', 'Log'),
         log ? make('pre.scroll', log) : note('It has sent none.'));
    if (following)
        byId('node').querySelector('pre')?.scrollTo(0, Number.MAX_SAFE_INTEGER);
}
