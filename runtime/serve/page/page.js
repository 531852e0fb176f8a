// Text from the server or the person only ever becomes a text node.
const { unlock, search, pair } = document.forms;
const about = document.getElementById("about");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function call(path, body) {
  const headers = { "Content-Type": "application/json" };
  const key = unlock.key.value.trim();
  if (key) headers.Authorization = `Bearer ${key.replace(/[^!-~]/g, "?")}`;
  const request = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const reply = await fetch(path, request).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  unlock.hidden = reply.status !== 401;
  if (reply.status === 401) throw new Error(key ? "That key is wrong." : "Enter the API key.");
  const content = await reply.json().catch(() => ({ error: `The server said ${reply.status}.` }));
  if (content.error) throw new Error(content.error);
  return content;
}

// Shows what `ask` returns, unless the form was sent again meanwhile.
function onSubmit(form, place, ask) {
  let latest;
  form.addEventListener("submit", async event => {
    event.preventDefault();
    const asked = (latest = ask().catch(error => [element("span", "error", error.message)]));
    const shown = await asked;
    if (asked === latest) place.replaceChildren(...shown);
  });
}

const text = cell => (typeof cell === "string" ? cell : JSON.stringify(cell));
const verdict = (match, words) => element("p", match ? "verdict match" : "verdict", words);
const unread = () => [verdict(false, "The model cannot read that: it is empty or in another language.")];

onSubmit(unlock, about, async () => {
  const info = await call("info");
  pair.hidden = false;
  search.hidden = info.faq_rows === null;
  return [info.model_id + (search.hidden ? "" : `, and a FAQ of ${info.faq_rows} rows`)];
});

onSubmit(pair, pair.querySelector(".result"), async () => {
  const { results, threshold } = await call("score", { pairs: [[pair.a.value, pair.b.value]] });
  const [{ score, match }] = results;
  if (score === null) return unread();
  return [
    verdict(match, match ? "Same meaning" : "Different meanings"),
    element("p", "quiet", `Score ${score.toFixed(3)}; a match needs ${threshold.toFixed(3)}`),
  ];
});

onSubmit(search, search.querySelector(".result"), async () => {
  const { hits, threshold } = await call("search", { query: search.query.value });
  if (!hits.length) return unread();
  const items = hits.map(hit => element("li", "",
    element("p", "question", hit.question),
    element("p", "answer", text(hit.answer ?? "")),
    element("p", hit.match ? "match" : "quiet",
      `Score ${hit.score.toFixed(3)}; a match needs ${threshold.toFixed(3)}`),
  ));
  const [{ match }] = hits;
  return [
    verdict(match, match ? "The FAQ answers this" : "No entry is close enough. The nearest are:"),
    element("ol", "", ...items),
  ];
});

unlock.dispatchEvent(new Event("submit", { cancelable: true }));
