/** A value, and expressions about it that the API server's CEL evaluates too. */

export const self = {
  name: "web-12",
  count: 3,
  ratio: 0.5,
  memory: "16Gi",
  tags: ["b", "a", "b"],
  sizes: [3, 1, 2],
  labels: { "example.com/tier": "gold", constructor: "x" },
  items: [{ key: "a", value: "1" }, { key: "b" }],
};

const text = { type: "string", maxLength: 40 };
const list = (items) => ({ type: "array", maxItems: 10, items });
export const schema = {
  type: "object",
  properties: {
    name: text,
    absent: text,
    count: { type: "integer" },
    ratio: { type: "number" },
    memory: text,
    tags: list(text),
    sizes: list({ type: "integer" }),
    labels: { type: "object", maxProperties: 10, additionalProperties: text },
    items: list({ type: "object", properties: { key: text, value: text } }),
  },
};

export const holding = [
  "self.count / 2 == 1 && self.count % 2 == 1 && self.ratio * 2.0 == 1.0",
  "self.count > self.ratio",
  "has(self.name) && !has(self.absent)",
  "has(self.items[0].value) && !has(self.items[1].value)",
  "self.?absent.orValue('none') == 'none' && self.?name.hasValue()",
  "self.labels[?'other'].orValue('') == '' && self.labels['example.com/tier'] == 'gold'",
  "'constructor' in self.labels && !('toString' in self.labels)",
  "self.labels.exists(key, key.contains('/')) && size(self.labels) == 2",
  "self.absent == 'x' || true",
  "self.items.exists(item, item.value == '1')",
  "self.items.map(item, item.key) == ['a', 'b']",
  "self.tags.exists_one(tag, tag == 'a') && self.tags.filter(tag, tag == 'b').size() == 2",
  "self.name.matches('^[[:alpha:]]+-\\\\d+$') && self.name.matches('(?i)WEB') && matches(self.name, 'eb')",
  "self.name.find('[0-9]+') == '12' && self.name.find('x') == ''",
  "self.name.findAll('[0-9]') == ['1', '2'] && self.name.findAll('[a-z]', 2) == ['w', 'e']",
  "'baab'.findAll('a*') == ['', 'aa', '']",
  "self.name.replace('-', '$&') == 'web$&12' && 'aaa'.replace('a', 'b', 2) == 'bba'",
  "self.name.charAt(1) == 'e' && self.name.split('-')[1] == '12' && self.tags.join('+') == 'b+a+b'",
  "self.name.upperAscii().substring(0, 3) == 'WEB' && self.name.indexOf('-') == 3",
  "'%s has %d at %.1f'.format([self.name, self.count, self.ratio]) == 'web-12 has 3 at 0.5'",
  "strings.quote('a') == '\"a\"'",
  "self.sizes.sum() == 6 && self.sizes.min() == 1 && self.sizes.max() == 3 && !self.sizes.isSorted()",
  "self.tags.indexOf('b') == 0 && self.tags.lastIndexOf('b') == 2 && self.tags.indexOf('z') == -1",
  "sets.contains(self.tags, ['a']) && sets.equivalent(self.tags, ['a', 'b']) && !sets.intersects(self.tags, ['z'])",
  "quantity(self.memory).isGreaterThan(quantity('17G')) && quantity('1k') == quantity('1000')",
  "quantity('0.1').add(quantity('200m')).compareTo(quantity('0.3')) == 0 && quantity('2Ki').sub(48).asInteger() == 2000",
  "!quantity('1500m').isInteger() && quantity('1500m').asApproximateFloat() == 1.5 && !isQuantity('1K')",
  "semver('1.10.0').isGreaterThan(semver('1.9.9')) && semver('1.0.0-rc.1').isLessThan(semver('1.0.0'))",
  "!isSemver('v1.2.3') && isSemver('v1.02', true) && semver('v1.31.2+k3s1', true).minor() == 31",
  "url('https://example.com:443/a%20b?k=1&k=2').getHost() == 'example.com:443' && !isURL('example.com')",
  "url('https://example.com').getEscapedPath() == '' && url('/a?k=1&k=2').getQuery()['k'] == ['1', '2']",
  "url('https://[::1]:80/').getHostname() == '::1' && url('/a').getScheme() == ''",
  "ip('::1').family() == 6 && ip('127.0.0.2').isLoopback() && !isIP('1.2.3') && !isIP('::ffff:1.2.3.4')",
  "cidr('10.0.0.0/8').containsIP('10.1.2.3') && !cidr('10.0.0.0/16').containsCIDR('10.0.0.0/8') && !isCIDR('10.0.0.0/33')",
  "timestamp('2024-01-01T00:00:10Z') + duration('1h') > timestamp('2024-01-01T01:00:00Z')",
  "string(timestamp('2024-01-01T00:00:10Z')) == '2024-01-01T00:00:10Z' && string(self.count) == '3'",
];

export const notHolding = ["self.count == 4", "self.tags.all(tag, tag == 'b')", "self.name.matches('^eb')"];

export const failing = [
  "self.absent == 'x'",
  "self.sizes[3] == 1",
  "self.count / (self.count - 3) == 1",
  "self.items.all(item, item.value == '1')",
  "quantity(self.name).isInteger()",
  "semver(self.name).major() == 1",
  "self.sizes.filter(size, size > 5).min() == 1",
];
