/** Runs in the browser. It fetches the same page again and changes only what differs, so the reader's place is kept. */
export const SCRIPT = `
const POLL_MS = 3000;
const TIMEOUT_MS = 15000;
const COPIED_MS = 2000;
const search = document.getElementById('search');
let shown = '';
let turn = 0;
let timer;

const keyOf = (node) => node.nodeName + (node.dataset?.key ?? '');

function patch(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  // Whether a section is open is the reader's to say.
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === 'open' || old.matches('.copy') || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = [...old.childNodes];
  const children = [...next.childNodes].map((child) => {
    const index = spare.findIndex((each) => keyOf(each) === keyOf(child));
    if (index < 0) return child;
    const [kept] = spare.splice(index, 1);
    patch(kept, child);
    return kept;
  });
  for (const child of spare) child.remove();
  children.forEach((child, index) => {
    if (old.childNodes[index] !== child) old.insertBefore(child, old.childNodes[index] ?? null);
  });
}

// The address names the folds that the reader has opened or shut, so that a reload or a link shows the same.
const foldOf = (details) => details.dataset.key ?? details.querySelector(':scope > [id]')?.id;

function restoreFolds() {
  const query = new URLSearchParams(location.search);
  for (const details of document.querySelectorAll('details')) {
    for (const state of ['open', 'shut']) if (query.getAll(state).includes(foldOf(details))) details.open = state === 'open';
  }
}

function rememberFold(details, state) {
  const [address, fold] = [new URL(location.href), foldOf(details)];
  if (!fold) return;
  for (const name of ['open', 'shut']) address.searchParams.delete(name, fold);
  address.searchParams.append(state, fold);
  history.replaceState(null, '', address);
}

// A line would otherwise break at the dashes of a flag or a name.
function keepWordsWhole(page) {
  const span = (textContent) => Object.assign(page.createElement('span'), { textContent });
  for (const code of page.querySelectorAll('pre.sh > code'))
    code.replaceChildren(...code.textContent.split(/( +)/).map((word, index) => (index % 2 ? word : span(word))));
}

async function copy(button) {
  const code = button.previousElementSibling;
  let label = 'Copied';
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    getSelection().selectAllChildren(code);
    label = 'Selected';
  }
  button.setAttribute('aria-label', label);
  setTimeout(() => button.setAttribute('aria-label', 'Copy'), COPIED_MS);
}

async function refresh() {
  const mine = ++turn;
  clearTimeout(timer);
  let text;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.ok) text = await response.text();
  } catch {}
  if (mine !== turn) return false;
  document.getElementById('lost').hidden = text !== undefined;
  document.getElementById('live').hidden = text === undefined;
  if (text !== undefined && text !== shown) {
    const next = new DOMParser().parseFromString(text.replace(/<style>[^]*?<\\/style>/, ''), 'text/html');
    keepWordsWhole(next);
    for (const id of ['live', 'alerts', 'content']) patch(document.getElementById(id), next.getElementById(id));
    document.title = next.title;
    shown = text;
    restoreFolds();
  }
  if (!document.hidden) timer = setTimeout(refresh, POLL_MS);
  return true;
}

function applySearch() {
  const query = new URLSearchParams(new FormData(search.form));
  if (!search.value.trim()) query.delete('q');
  history.replaceState(null, '', './?' + query);
  turn++;
  clearTimeout(timer);
  timer = setTimeout(refresh, 150);
}

search.addEventListener('input', applySearch);
search.form.addEventListener('submit', (event) => {
  event.preventDefault();
  applySearch();
});
document.addEventListener('click', async (event) => {
  const target = event.target.closest('a, button, summary');
  if (target?.matches('.copy')) return copy(target);
  if (target?.matches('summary')) return rememberFold(target.parentElement, target.parentElement.open ? 'shut' : 'open');
  const link = target?.closest('a[data-stay]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const list = link.dataset.stay;
  const address = new URL(link.href);
  for (const [name, fold] of new URLSearchParams(location.search))
    if (name === 'open' || name === 'shut') address.searchParams.append(name, fold);
  history.pushState(null, '', address);
  const section = (await refresh()) && document.getElementById(list);
  if (section && section.getBoundingClientRect().top < 0) section.scrollIntoView();
});
addEventListener('popstate', () => {
  search.value = new URLSearchParams(location.search).get('q') ?? '';
  refresh();
});
document.addEventListener('visibilitychange', () => (document.hidden ? clearTimeout(timer) : refresh()));
keepWordsWhole(document);
restoreFolds();
timer = setTimeout(refresh, 500);
`;
