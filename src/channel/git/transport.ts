/** Carries Git's stateless upload-pack protocol. An answer that is cut short must throw, never just end. */
export interface GitTransport {
  /** The repository, for messages. It holds no credentials. */
  readonly name: string;
  /** The server's capabilities and, in version 1, its refs, in the form that smart HTTP gives them. */
  advertisement(): AsyncIterable<Buffer>;
  exchange(request: Buffer): AsyncIterable<Buffer>;
  close(): void;
}
