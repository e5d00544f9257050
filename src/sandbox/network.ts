import { once } from "node:events";
import { type AddressInfo, createServer, type Server } from "node:net";

export const loopback = "127.0.0.1";

export async function listenOnLoopback(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, loopback), "listening");
  return (server.address() as AddressInfo).port;
}

export async function freePorts(amount: number): Promise<number[]> {
  const servers = Array.from({ length: amount }, () => createServer());
  const ports = await Promise.all(servers.map((server) => listenOnLoopback(server)));
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
