// Stacks differ between engines, so each error is given one.
const framed = (error) => Object.assign(error, { stack: `${error.name}: ${error.message}\n    at f (file.js:1:1)` });
const bare = (error) => Object.assign(error, { stack: `${error.name}: ${error.message}` });
class NotFoundError extends Error {}
class Oops extends Error {}
class HttpError extends Error {
  constructor(status) {
    super("failed");
    this.name = "HttpError";
    this.status = status;
  }
}
console.log(framed(new Error("plain")), bare(new TypeError("bare")));
console.log(framed(new NotFoundError("x")), framed(new Oops("y")), framed(new HttpError(404)));
console.log({ error: framed(new RangeError("nested")) }, [bare(new Error("a"))]);
console.log(framed(new Error("outer", { cause: bare(new Error("inner")) })), bare(new Error("m", { cause: 1 })));
console.log(bare(new AggregateError([bare(new Error("one"))], "all")));
console.log(Object.assign(bare(new Error("coded")), { code: "E", detail: { a: [1] } }));
