// For Node. ON_TERM=exit dies at once, DROP_EVERY hangs up on every Nth order.
const http = require("node:http");
const { ON_TERM, DROP_EVERY } = process.env;
let stopping = false;
let orders = 0;

const server = http.createServer((request, response) => {
  const url = new URL(request.url, "http://pod");
  if (url.pathname === "/orders" && DROP_EVERY && ++orders % DROP_EVERY === 0) return request.socket.destroy();
  setTimeout(() => {
    if (stopping) response.setHeader("Connection", "close");
    response.end("ok\n");
  }, url.searchParams.get("ms"));
});

process.on("SIGTERM", () => {
  if (ON_TERM === "exit") process.exit(143);
  stopping = true;
  setTimeout(() => server.close(() => process.exit(0)), 500);
});
server.listen(8080);
