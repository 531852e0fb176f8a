// Text from the server or the person only ever becomes a text node.
const { unlock, search, pair } = document.forms;
const [about, retry, noFaq] = ["about", "retry", "no-faq"].map(id => document.getElementById(id));

const TIMEOUT_MS = 60_000;
// A proxy gives these statuses when the server behind it is gone.
const GATEWAY_ERRORS = [502, 503, 504];
const STOPPED = "The server cannot be reached. If it has stopped, start qm-serve and try again.";
const UNREADABLE = "The model cannot read that: it is empty or in another language.";

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Without a language, a browser may draw Chinese with Japanese glyphs, and read it as English.
function faqText(tag, className, text) {
  const made = element(tag, className, text);
  if (/\p{Script=Han}/u.test(text)) made.lang = "zh";
  return made;
}

async function call(path, body) {
  const headers = { "Content-Type": "application/json" };
  const key = unlock.key.value.trim();
  if (key) headers.Authorization = `Bearer ${key.replace(/[^!-~]/g, "?")}`;
  const request = { headers, signal: AbortSignal.timeout(TIMEOUT_MS) };
  if (body) Object.assign(request, { method: "POST", body: JSON.stringify(body) });
  const reply = await fetch(path, request).catch(() => null);
  if (!reply || GATEWAY_ERRORS.includes(reply.status)) throw new Error(STOPPED);
  unlock.hidden = reply.status !== 401;
  if (reply.status === 401) {
    unlock.key.select();
    unlock.key.focus();
    throw new Error(key ? "That key is wrong." : "Enter the API key.");
  }
  const content = await reply.json().catch(() => null);
  if (reply.ok && content) return content;
  if (content?.error) throw new Error(`The server says: ${content.error}.`);
  throw new Error(reply.ok ? STOPPED : `The server gave status ${reply.status}.`);
}

// Shows what `ask` returns, unless the form was sent again meanwhile.
function onSubmit(form, place, ask) {
  let latest;
  form.addEventListener("submit", async event => {
    event.preventDefault();
    // An earlier result must not pass for the answer to this question.
    place.replaceChildren(element("span", "quiet", "Asking the server…"));
    const asked = (latest = ask().catch(error => [element("span", "error", error.message)]));
    const shown = await asked;
    if (asked === latest) place.replaceChildren(...shown);
  });
}

const cellText = cell => (typeof cell === "string" ? cell : JSON.stringify(cell));
const verdict = (match, words) => element("p", match ? "verdict match" : "verdict", words);
const note = words => element("p", "quiet", words);
const scoreNote = (score, threshold) =>
  note(`Score ${score.toFixed(3)}; a match needs ${threshold.toFixed(3)}`);

// An entry with no answer is shown by its cells.
function answerOf({ answer, entry, score }, threshold) {
  const cells = Object.entries(entry).filter(([, cell]) => cell !== null && cell !== "");
  const text = cellText(answer ?? "").trim() ||
    cells.map(([name, cell]) => `${name}: ${cellText(cell)}`).join("\n");
  return [faqText("p", "answer", text), scoreNote(score, threshold)];
}

function suggestion(hit, threshold) {
  const question = faqText("summary", "question", hit.question);
  const made = element("details", "suggestion", question, ...answerOf(hit, threshold));
  made.name = "suggestion"; // Choosing one closes the others.
  return made;
}

const connect = () => unlock.dispatchEvent(new Event("submit", { cancelable: true }));

onSubmit(unlock, about, async () => {
  const hadFocus = document.activeElement.matches("#unlock *, #retry");
  const info = await call("info").catch(error => {
    retry.hidden = !unlock.hidden;
    throw error;
  });
  retry.hidden = true;
  pair.hidden = false;
  search.hidden = info.faq_rows === null;
  noFaq.hidden = !search.hidden;
  // The control that had the focus is now hidden.
  if (hadFocus) (search.hidden ? pair.a : search.query).focus();
  const rows = `${info.faq_rows?.toLocaleString("en")} ${info.faq_rows === 1 ? "row" : "rows"}`;
  return [info.model_id + (search.hidden ? "" : `, and a FAQ of ${rows}`)];
});

onSubmit(pair, pair.querySelector(".result"), async () => {
  const { results, threshold } = await call("score", { pairs: [[pair.a.value, pair.b.value]] });
  const [{ score, match }] = results;
  if (score === null) return [verdict(false, UNREADABLE)];
  const words = match ? "Same meaning" : "Different meanings";
  return [verdict(match, words), scoreNote(score, threshold)];
});

onSubmit(search, search.querySelector(".result"), async () => {
  const column = search.column.value.trim();
  const value = search.value.value;
  if (value && !column) throw new Error("Name the filter's column, or clear its value.");
  const where = column ? { [column]: value } : null;
  const { hits, threshold } = await call("search", { query: search.query.value, where });
  const [best] = hits;
  const suggested = hits.filter(hit => hit.suggest);
  const scope = where ? [note(`Among the entries whose ${column} is “${value}”`)] : [];
  if (best?.match) {
    const question = faqText("p", "question", best.question);
    return [verdict(true, "Answer"), question, ...answerOf(best, threshold), ...scope];
  }
  if (suggested.length) {
    const choices = suggested.map(hit => suggestion(hit, threshold));
    return [verdict(false, "Did you mean…"), ...choices, ...scope];
  }
  let reason = "The FAQ does not seem to cover this. Try other words.";
  if (!best) reason = where ? "No entry has that value, or the question is unreadable." : UNREADABLE;
  return [verdict(false, "No answer"), note(reason), ...scope];
});

retry.addEventListener("click", connect);
connect();
