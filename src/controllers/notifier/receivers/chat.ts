import type { ReceiverFormat, ReceiverRequest } from "./request.ts";
import { summaryOf, type Wording, wordingOf } from "./wording.ts";

export function chatFormat(type: "Slack" | "Teams", url: URL): ReceiverFormat {
  const payloadOf = type === "Slack" ? slackMessage : teamsMessage;
  const requestOf = (wording: Wording): ReceiverRequest => ({ url, body: JSON.stringify(payloadOf(wording)) });
  return { request: (one) => requestOf(wordingOf(one)), summary: (many) => requestOf(summaryOf(many)) };
}

const slackTextLength = 3000;
const slackMarks = { error: "🔴", warning: "🟠", info: "🟢" };

/** `plain_text` has no markup, and without angle brackets there is no mention or link in the fallback either. */
function slackMessage({ title, severity, paragraphs }: Wording): object {
  const escaped = (text: string): string =>
    text
      .replaceAll("&", "&amp;")
      .replaceAll("<", "&lt;")
      .replaceAll(">", "&gt;")
      .slice(0, slackTextLength)
      .replace(/&\w*$/, "")
      .toWellFormed();
  return {
    text: escaped(title),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [`${slackMarks[severity]} ${title}`, ...paragraphs].map((text) => ({
      type: "section",
      text: { type: "plain_text", text: escaped(text), emoji: false },
    })),
  };
}

const cardColours = { error: "Attention", warning: "Warning", info: "Good" };

/** Unlike a TextBlock, a TextRun has no Markdown. It still expands {{DATE()}}, which a zero-width space prevents. */
function teamsMessage({ title, severity, paragraphs }: Wording): object {
  const block = (text: string, style = {}): object => ({
    type: "RichTextBlock",
    inlines: [{ type: "TextRun", text: text.replace(/\{\{(?=DATE|TIME)/g, "{\u200b{"), ...style }],
  });
  const heading = block(title, { weight: "Bolder", color: cardColours[severity] });
  const content = {
    $schema: "http://adaptivecards.io/schemas/adaptive-card.json",
    type: "AdaptiveCard",
    version: "1.2",
    msteams: { width: "Full" },
    body: [heading, ...paragraphs.map((text) => block(text))],
  };
  return {
    type: "message",
    attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", contentUrl: null, content }],
  };
}
