// Builds elements. Text only ever becomes text nodes, so nothing a user names can be markup.

export const byId = (id) => document.getElementById(id);

/** `kind` is a tag with classes, as in "span.dot.tone-good". Null children are left out. */
export function make(kind, ...children) {
    const [tag, ...classes] = kind.split('.');
    const element = document.createElement(tag);

    element.classList.add(...classes);
    element.append(...children.flat().filter((child) => child !== null && child !== undefined));
    return element;
}

/** Replaces the contents only if they differ, and keeps the place that a reader scrolled to. */
export function fill(element, ...children) {
    const fresh = make('div', ...children);
    const scrolled = () => [...element.querySelectorAll('.scroll')];

    if (fresh.innerHTML === element.innerHTML)
        return;
    const places = scrolled().map((box) => box.scrollTop);

    element.replaceChildren(...fresh.childNodes);
    scrolled().forEach((box, i) => box.scrollTop = places[i] ?? 0);
}

export function table(headings, rows) {
    const row = (tag, cells) => make('tr', cells.map((cell) => make(tag, cell)));

    return make('div.scroll',
                make('table', make('thead', row('th', headings)),
                     make('tbody', rows.map((cells) => row('td', cells)))));
}

export const dot = (tone, text) => make(`span.dot.tone-${tone}`, text);

export const note = (text) => make('p.faint', text);

/** A piece of a track or an axis, between two shares of its width. */
export function span(kind, from, to, ...children) {
    const clamp = (share) => Math.min(Math.max(share, 0), 1);
    const element = make(kind, ...children);

    element.style.left = `${(clamp(from) * 100).toFixed(2)}%`;
    if (to !== null)
        element.style.width = `${((clamp(to) - clamp(from)) * 100).toFixed(2)}%`;
    return element;
}

export const track = (...pieces) => make('div.track', ...pieces);

export const number = (value) => value.toLocaleString('en', {maximumFractionDigits: 1});

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

export function duration(seconds) {
    for (const [unit, size] of [['d', 86400], ['h', 3600], ['min', 60]]) {
        if (Math.abs(seconds) >= size)
            return `${number(seconds / size)} ${unit}`;
    }
    return `${Math.round(seconds)} s`;
}

/** A map from each key to the items that have it. */
export function group(items, keyOf) {
    const groups = new Map();

    for (const item of items) {
        const key = keyOf(item);

        if (!groups.has(key))
            groups.set(key, []);
        groups.get(key).push(item);
    }
    return groups;
}
