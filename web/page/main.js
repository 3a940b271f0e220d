// Signs in, and keeps each panel up to date from the API.
import {byId, counted, fill, make, number} from './dom.js';
import {showNode} from './node.js';
import {findNode, showNodes, startNodes} from './nodes.js';
import {showFabric, showRollout, showUsage} from './panels.js';
import {showQueue} from './queue.js';

const PAUSE_MS = 2000;
const SLOW_EVERY = 5;     // rounds, for what changes seldom
const PAUSE_PER_WORK = 4; // so that a page costs the head at most a fifth of a core
const LOG_LINES = 200;

class Refusal extends Error {}

let round = 0;
let openName = null;
let headTime = Date.now();
let wake = () => {};

/** Gives null for what this token may not see, or what is not there. */
async function get(route) {
    const headers = {Authorization: `Bearer ${sessionStorage.token}`};
    const reply = await fetch(`api/v1/${route}`, {headers});

    headTime = Date.parse(reply.headers.get('Date')) || Date.now();
    if (reply.status === 403 || reply.status === 404)
        return null;
    if (!reply.ok)
        throw new (reply.status === 401 ? Refusal : Error)((await reply.json()).error);
    return reply.headers.get('Content-Type').includes('json') ? reply.json() : reply.text();
}

async function updateNode() {
    const name = openName;
    const route = `nodes/${encodeURIComponent(name)}`;

    if (!findNode(name))
        return;
    const [detail, log] = await Promise.all([get(route), get(`${route}/log?lines=${LOG_LINES}`)]);

    if (name === openName)
        showNode(findNode(name), detail, log);
}

function showStatus(status) {
    document.title = `${status.cluster} · Drover`;
    byId('cluster').textContent = status.cluster;
    byId('totals').textContent =
        `${number(status.nodes.ready)} of ${counted(status.nodes.total, 'node')} ready` +
        ` · ${counted(status.jobs.running, 'job')} running`;
    byId('problems').hidden = status.problems.length === 0;
    fill(byId('problems'), status.problems.map((problem) => make('li.bad', problem)));
}

async function update() {
    const [status, nodes, jobs, rollouts] =
        await Promise.all(['status', 'nodes', 'jobs', 'rollouts'].map(get));

    showStatus(status);
    showNodes(nodes);
    showQueue(jobs, status.jobs, headTime / 1000);
    showRollout(rollouts);
    if (round % SLOW_EVERY === 0) {
        showUsage(await get('usage'));
        showFabric(await get('fabric'));
    }
    await updateNode();
    round++;
}

function showLink(trouble) {
    document.body.classList.toggle('outdated', trouble !== null);
    fill(byId('link'),
         trouble === null ? make('span.dot.tone-good', 'live') :
                            make('span.dot.tone-bad', `out of date: ${trouble}`));
}

/** A reload drops all that the token showed. */
function signOut(reason) {
    sessionStorage.removeItem('token');
    sessionStorage.refusal = reason;
    location.reload();
}

async function keepUpdating() {
    for (;;) {
        const start = performance.now();

        try {
            await update();
            showLink(null);
            document.querySelector('main').hidden = false;
        } catch (error) {
            if (error instanceof Refusal)
                return signOut(error.message);
            showLink(error.message);
        }
        await new Promise((resume) => {
            wake = resume;
            setTimeout(() => document.hidden || resume(),
                       Math.max(PAUSE_MS, (performance.now() - start) * PAUSE_PER_WORK));
        });
    }
}

function openNode(name) {
    openName = name;
    document.querySelector('aside').hidden = name === null;
    byId('node-name').textContent = name;
    byId('node').replaceChildren();
    updateNode().catch((error) => showLink(error.message));
}

byId('sign-in').onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.token = byId('token').value.replace(/[^!-~]/g, '');
    location.reload();
};
byId('sign-out').onclick = () => signOut('');
byId('close').onclick = () => openNode(null);
document.onkeydown = ({key}) => {
    if (key === 'Escape')
        openNode(null);
};
document.onvisibilitychange = () => document.hidden || wake();
byId('refusal').textContent = sessionStorage.refusal ?? '';
byId('sign-in').hidden = Boolean(sessionStorage.token);
byId('sign-out').hidden = !sessionStorage.token;
startNodes(openNode);
if (sessionStorage.token)
    keepUpdating();
