import { CONFINED_TO, Connection, type ConnectOptions } from "./connection.js";
import { MemoryCalls } from "./generated/calls.js";
import { Denied, InvalidInput } from "./generated/errors.js";

/** As `acting_for` has them: who the end user is, and why the calls are made. They are logged, and grant nothing. */
export interface Stated {
  user?: string | undefined;
  purpose?: string | undefined;
}

const ACTING_AS = "attestmem-acting-as";

/** An empty or missing name must not pass as no name, which would leave the calls wider than was meant. */
function checked(what: string, name: unknown): string {
  if (typeof name === "string" && name.trim() && !/\p{Surrogate}/u.test(name)) return name;
  throw new InvalidInput(`${what} must be text, and not empty`);
}

/** The store behind `attestmem serve`. Errors derive from `AttestmemError`. */
export class Memory extends MemoryCalls {
  /** Acts as the token's principal. Nothing is sent until the first call. */
  static connect(url: string | URL, options: ConnectOptions): Memory {
    return new Memory(Connection.to(url, options));
  }

  /** The same calls under a principal's grants. Without an owner's token, each of them is `Denied`. */
  actingAs(principal: string, stated?: Stated): Memory {
    if (this.connection.stated(ACTING_AS) ?? this.connection.stated(CONFINED_TO)) {
      throw new Denied("only the owner can act as another principal");
    }
    return new Memory(this.connection.stating(ACTING_AS, checked("principal", principal))).actingFor(stated);
  }

  /** The same calls, which log an end user and a purpose. One that is left out stays as it was. */
  actingFor({ user, purpose }: Stated = {}): Memory {
    let { connection } = this;
    for (const [name, text] of Object.entries({ user, purpose })) {
      if (text !== undefined) connection = connection.stating(`attestmem-${name}`, checked(name, text));
    }
    return new Memory(connection);
  }

  /**
   * The same calls, under the caller's grants for these subjects alone, and with no role. It can only narrow.
   * `shared` are further subjects, such as a policy, that may be read and not written.
   */
  confinedTo(
    subjects: string | readonly string[],
    { shared = [] }: { shared?: readonly string[] } = {},
  ): Memory {
    const names = (given: unknown) => [given].flat().map((each) => checked("each subject", each).normalize());
    const [own, others] = [names(subjects), names(shared)];
    if (!own.length) throw new InvalidInput("subjects must not be empty");
    const before = this.connection.stated(CONFINED_TO);
    const outer: { subjects: string[]; shared: string[] } = before
      ? JSON.parse(before)
      : { subjects: own, shared: others };
    const within = [...own, ...others].filter((each) => [...outer.subjects, ...outer.shared].includes(each));
    const writable = (each: string) => own.includes(each) && outer.subjects.includes(each);
    const both = { subjects: within.filter(writable), shared: within.filter((each) => !writable(each)) };
    return new Memory(this.connection.stating(CONFINED_TO, JSON.stringify(both)));
  }
}
