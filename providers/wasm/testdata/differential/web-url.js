const attempt = (run) => {
  try {
    console.log(run());
  } catch (e) {
    console.log(e.name, e.code);
  }
};
console.log(new URL("https://user:pw@Example.com:8080/a/../b c?x=1&y=é#top"));
for (const args of [
  ["http://münchen.de:80"], ["../x?q", "http://a/b/c/d"], ["//h", "https://a"], ["mailto:a@b.c"], ["data:text/plain,a b"], ["http://0x7f.1/"],
  ["http://[0:0::1]:3/"], ["file:///a/b"], ["blob:https://a.b/id"], ["postgres://u:p@db_1:5432/x"], ["http://a_b.c/"], [" http://a/\n?"],
  ["nope"], ["/path"], ["http://"], ["http://a:99999"], ["http://a b"], ["http://a", ""], ["http://a", "bad"], ["", "http://a/b?c#d"], [],
]) attempt(() => { const u = new URL(...args); return [u.href, u.origin, u.host, u.pathname, u.search].join(" | "); });
const u = new URL("http://example.com/a?b=1#c");
const params = u.searchParams;
for (const [part, value] of [
  ["protocol", "https"], ["username", "a@b"], ["password", "p:w"], ["host", "x.org:81"], ["port", 443], ["port", "abc"], ["hostname", "y.org"],
  ["pathname", "p q/?"], ["search", "k=v w&k=2"], ["hash", "#h h"], ["hash", ""], ["search", ""], ["href", "ws://z/?n=1#f?g"],
]) { u[part] = value; console.log(u.href, params); }
params.append("q", "a b&$&"); console.log(u.href, u.search);
params.delete("q"); params.delete("n"); console.log(`${u}`);
params.set("z", "1"); u.pathname = "/new"; console.log(JSON.stringify({ u }), URL.canParse("x"), URL.canParse("x", u));
const p = new URLSearchParams("?b=2&a=1+%2B&b=%zz%e9&&flag&=v&c=%F0%9F%98%80=");
console.log([...p], p.size, p.get("no"), p.getAll("b"), p.has("b", "2"), [...p.keys()], [...p.values()]);
p.sort(); p.set("b", "~!*'()"); p.forEach((value, name) => console.log(name, value));
console.log(`${p}`, Object.fromEntries(new URLSearchParams({ n: 1, list: [1, 2] })), new URLSearchParams(), new URLSearchParams(new Map([["a", "b"]])));
attempt(() => new URLSearchParams([["a"]]));
attempt(() => p.append("a"));
const { fileURLToPath, pathToFileURL } = require("node:url");
for (const path of ["/a b/c#d?e%f", "/é/../x/", "/"]) console.log(pathToFileURL(path).href, fileURLToPath(pathToFileURL(path)));
for (const bad of ["http://a/", "file://h/a", "file:///a%2Fb", 1]) attempt(() => fileURLToPath(bad));
