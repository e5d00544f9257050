const weekday = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?";
const month = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}";
const clock = String.raw`\d\d?:\d\d:\d\d(?:\.\d+)?(?: ?[AP]M)?`;
const date = [
  String.raw`\d{4}[-/.]\d\d?[-/.]\d\d?`,
  String.raw`\d\d?[-/.]\d\d?[-/.]\d{2,4}`,
  String.raw`\d\d?[ /-]${month}[ /-]\d{2,4}`,
  String.raw`${month} {1,2}\d\d?(?:,? \d{4})?`,
].join("|");

/** A time to the second, with its date, in the layouts that charts give to Go's formatter. */
export const timePattern = new RegExp(
  [
    String.raw`${weekday}${month} {1,2}\d\d? ${clock}(?: UTC| \+0000)? \d{4}`,
    String.raw`${weekday}(?:${date})(?:[T _:-]|, | at )(?:${clock}|\d\d[.-]?\d\d[.-]?\d\d(?:\.\d+)?)`,
    String.raw`\d{8}[T _.-](?:${clock}|\d{6})`,
    `${clock}(?:,? ${weekday}(?:${date}))?`,
  ].join("|"),
);
