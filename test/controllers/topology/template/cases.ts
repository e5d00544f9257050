/** Templates whose results the tests take from Go itself, one a line. `.` is `data`. */

export const data = {
  name: "web-1",
  empty: "",
  yes: true,
  no: false,
  three: 3,
  half: 0.5,
  million: 1000000,
  version: "v1.30.2",
  text: 'a "b"\n\t<c> & é ☃ 😀 \\',
  list: ["b", "a", "c", "a"],
  numbers: [3, 1.5, 0],
  none: [],
  map: { z: 1, a: { b: "deep" }, "k-1": [true, null] },
  pools: [
    { name: "linux", size: 2 },
    { name: "windows", size: 0 },
  ],
};

const lines = (text) => text.trim().replaceAll("´", "`").split("\n");

export const accepted = lines(String.raw`
plain }} { text
a  {{- .name -}}  b {{ .three -}}  {{- " c" }} {{-3}} {{- 3 }}
a {{/* note */}} b {{- /* {{ x }} */ -}} c
{{ .three }} {{ .half }} {{ .million }} {{ .list }} {{ .map }} {{ .pools }} {{ .none }} {{ .yes }} {{ .map.a.b }}
{{ 1 }} {{ -2 }} {{ +3 }} {{ 1.0 }} {{ .5 }} {{ 1e3 }} {{ 1e21 }} {{ 0x1F }} {{ 0o17 }} {{ 017 }} {{ 0b11 }} {{ 1_000 }} {{ 0.00001 }} {{ 123456.0 }} {{ 1234567.0 }} {{ 9223372036854775807 }}
{{ 'a' }} {{ '\n' }} {{ 'é' }} {{ '\'' }} {{ '\xff' }} {{ "\x41\101\u00e9\U0001F600\xc3\xa9\t\"" }} {{ ´a\n"}}´ }} {{ "}}" }}
{{ if .yes }}a{{ end }}{{ if .no }}b{{ else }}c{{ end }}{{ if .empty }}d{{ else if .none }}e{{ else if .map }}f{{ else }}g{{ end }}
{{ if 0 }}a{{ end }}{{ if 0.0 }}b{{ end }}{{ if "0" }}c{{ end }}{{ if dict }}d{{ end }}{{ if .missing }}e{{ end }}
{{ with .map.a }}{{ .b }}{{ $.name }}{{ end }} {{ with .empty }}a{{ else with .name }}{{ . }}{{ else }}c{{ end }} {{ with $x := .no }}a{{ else }}{{ $x }}{{ end }}
{{ range .list }}{{ . }},{{ end }} {{ range $i, $p := .pools }}{{ $i }}={{ $p.name }};{{ end }} {{ range $k, $v := .map }}{{ $k }}:{{ $v }} {{ end }}
{{ range .none }}a{{ else }}b{{ end }}{{ range .missing }}c{{ else }}d{{ end }}{{ range 3 }}{{ . }}{{ end }}{{ range $i := 2 }}{{ $i }}{{ end }}{{ range 0 }}x{{ else }}y{{ end }}
{{ range .list }}{{ if eq . "a" }}{{ continue }}{{ end }}{{ . }}{{ if eq . "c" }}{{ break }}{{ end }}{{ end }}
{{ range 2 }}{{ range $.list }}{{ with . }}{{ . }}{{ break }}{{ end }}{{ end }}!{{ end }}
{{ $x := 1 }}{{ if true }}{{ $x := 2 }}{{ $x }}{{ end }}{{ $x }}{{ if true }}{{ $x = 3 }}{{ end }}{{ $x }}{{ range $x = .list }}{{ end }}{{ $x }}
{{ $x:=.map }}{{ $x.a.b }} {{ (.map).a.b }} {{ (index .pools 1).name }} {{ ($y := 4) }}{{ $y }} {{ (dict "a" 1).a }}
{{ define "one" }}[{{ . }}|{{ $ }}]{{ end }}{{ template "one" .name }}{{ template "one" 1 | add 2 }}{{ block "two" .three }}({{ . }}){{ end }}
{{ define "down" }}{{ if gt . 0 }}{{ . }}{{ template "down" (sub . 1) }}{{ end }}{{ end }}{{ template "down" 3 }}
{{ .name | upper | printf "%s-%s" "x" | quote }}
{{ and 1 0 2 }} {{ and 1 2 }} {{ or 0 "" "x" }} {{ or 0 "" }} {{ or 1 (fail "no") }} {{ and 0 (fail "no") }} {{ not .none }} {{ 0 | or "" }}
{{ eq 1 2 1 }} {{ eq .name "web-1" }} {{ ne .three 3.0 }} {{ lt "a" "b" }} {{ le 2 2 }} {{ gt .half 0.25 }} {{ ge 1 2 }} {{ eq .missing "x" }} {{ eq .missing nil }} {{ ne .missing "" }} {{ eq .yes true }} {{ lt "😀" "\uffff" }} {{ eq .map nil }}
{{ len .text }} {{ len .list }} {{ len .map }} {{ index .map "k-1" 0 }} {{ index .name 0 }} {{ index .list }} {{ index .map "nothing" | toJson }} {{ gt (len .list) 1 }}
{{ print 1 2 "a" 3 "b" "c" nil .list }} {{ println 1 "a" }} {{ print }}
{{ html .text }} {{ js .text }} {{ urlquery .text }} {{ html "'" 1 2 }} {{ js "='" }} {{ urlquery "a+b~*" }}
{{ printf "%s|%q|%v|%10s|%-10s|%.2s|%x|%X|%+q|%#q|%05s" .text .text .name .name .name .name .name .name .text .name "a" }}
{{ printf "%d|%5d|%-5d|%05d|%+d|% d|%x|%#x|%#o|%b|%c|%q|%U|%.3d|%v|%%" 1 2 3 -4 5 6 -255 255 8 5 9731 97 9731 7 8 }}
{{ printf "%f|%.0f|%.0f|%.1f|%.2f|%8.3f|%08.2f|%e|%.2E|%g|%.3g|%G|%v|%+.1f|%.0f" .half 0.5 2.5 0.25 0.005 3.14159 -1.5 1234.5 0.00012 1e-7 1234.5 1e25 .million 9.99 1e22 }}
{{ printf "%d %s %t %s %d %v %s" .three .three .yes .yes "x" nil nil }} {{ printf "%s" }} {{ printf "a" 1 "b" nil }} {{ printf "%" }} {{ printf "%z" 1 }}
{{ printf "%[2]s %[1]s %s" "a" "b" }} {{ printf "%[3]s" "a" }} {{ printf "%*d|%-*d|%.*f" 4 1 3 2 1 0.26 }} {{ printf "%T %T %T %T %T" 1 .half "" .list .map }} {{ printf "%q %s %3v" .list .map .numbers }}
{{ quote .text 1 nil .list }} {{ squote "a" .three }} {{ quote .missing }} {{ cat "a" nil 1 }} {{ toString .million }} {{ toString nil }} {{ toStrings .numbers }} {{ quote "\x00\x7f\u00a0\u200b" }}
{{ upper "aßé" }} {{ lower "AÉ" }} {{ title "ab c-d e_f it's" }} {{ untitle "Ab Cd" }} {{ nospace " a b " }} {{ initials "first try" }} {{ trim " \t a " }}
{{ snakecase "FirstName" }} {{ snakecase "HTTPServer" }} {{ snakecase "no-https here" }} {{ kebabcase "firstName_x" }} {{ camelcase "http_server" }} {{ camelcase "a-b c" }}
{{ trimAll "$-" "-$a-b$" }} {{ trimAll "a" "aa" }} {{ trimPrefix "v" .version }} {{ trimSuffix "-1" .name }} {{ trimSuffix "" .name }} {{ contains "b-" .name }} {{ hasPrefix "w" .name }} {{ hasSuffix "w" .name }}
{{ replace "." "$&" .version }} {{ replace "" "-" "aé" }} {{ replace "" "-" "" }} {{ repeat 3 "ab" }} {{ indent 2 "a\nb" }} {{ nindent 1 "a" }} {{ plural "a" "b" 1 }}{{ plural "a" "b" 0 }}
{{ trunc 3 .name }} {{ trunc -2 .name }} {{ trunc 9 .name }} {{ trunc -9 .name }} {{ abbrev 5 "hello world" }} {{ abbrev 3 "hello" }} {{ substr 1 3 .name }} {{ substr -1 2 .name }} {{ substr 2 -1 .name }} {{ substr 2 99 .name }}
{{ join "," .list }} {{ join "," .numbers }} {{ join "," "a" }} {{ join "," nil }} {{ splitList "." .version }} {{ splitList "" "ab" }} {{ len (splitList "," "") }} {{ split "." .version }} {{ splitn "." 2 .version }} {{ sortAlpha .list }}
{{ base "a/b.c" }} {{ base "a/" }} {{ base "/" }} {{ base "" }} {{ dir "a/b/c" }} {{ dir "a" }} {{ dir "/a" }} {{ ext "a.b/c" }} {{ ext "a.tar.gz" }} {{ clean "a//b/../c/" }} {{ clean "" }} {{ isAbs "/a" }}
{{ int .million }} {{ int "12" }} {{ int "0x10" }} {{ int "x" }} {{ int "3.0" }} {{ int -1.9 }} {{ int true }} {{ int nil }} {{ int64 .three }} {{ float64 "1.5" }} {{ atoi "007" }} {{ atoi "x" }} {{ toDecimal "0755" }}
{{ add 1 .three "2" }} {{ add }} {{ add1 .half }} {{ sub 1 3 }} {{ mul 2 3 4 }} {{ div -7 2 }} {{ mod -7 2 }} {{ max 1 .three 2 }} {{ min 4 2 }} {{ add 9223372036854775807 1 }} {{ eq (int .three) 3 }}
{{ addf 0.1 0.2 }} {{ subf 1 0.9 }} {{ mulf 1.1 1.1 100 }} {{ divf 2 3 }} {{ divf -10 4 }} {{ maxf 1 1.5 }} {{ minf 1 1.5 }} {{ floor 1.9 }} {{ ceil 1.1 }} {{ round 1.256 2 }} {{ round 2.5 0 }} {{ round 1.26 1 0.7 }}
{{ until 3 }} {{ until -2 }} {{ untilStep 1 8 3 }} {{ untilStep 1 8 -1 }} {{ untilStep 1 8 0 }} {{ seq 3 }} {{ seq 2 -1 }} {{ seq 0 2 7 }} {{ seq 0 }} {{ seq }}
{{ default "d" .empty }} {{ default "d" .missing }} {{ .no | default "d" }} {{ default "d" .name }} {{ default "d" }} {{ empty .none }} {{ coalesce 0 "" 2 }} {{ all 1 0 }} {{ any 1 0 }} {{ ternary "a" "b" .no }}
{{ kindOf .three }} {{ kindOf .list }} {{ kindOf .missing }} {{ kindIs "map" .map }} {{ typeOf .map }} {{ typeIs "string" .name }} {{ deepEqual .pools (deepCopy .pools) }} {{ deepEqual (list 1) (list 1.0) }}
{{ list 1 nil "a" }} {{ append .list 1 }} {{ prepend .list 1 }} {{ first .list }} {{ mustLast .list }} {{ rest .list }} {{ initial .list }} {{ reverse .list }} {{ compact .numbers }} {{ concat .list .numbers (list (list 1)) }}
{{ has "a" .list }} {{ has 3 .numbers }} {{ has 1 nil }} {{ without .list "a" }} {{ uniq .list }} {{ slice .list 1 }} {{ slice .list 1 3 }} {{ chunk 3 .list }}
{{ dict "a" 1 2 3 "odd" }} {{ get .map "z" }}{{ get .map "nothing" }} {{ hasKey .map "a" }} {{ keys .map | sortAlpha }} {{ values .map.a }} {{ pluck "z" .map .map.a }} {{ pick .map "z" "y" }} {{ omit .map "a" }} {{ dig "a" "b" "d" .map }} {{ dig "a" "x" "d" .map }}
{{ $d := dict }}{{ $_ := set $d "a" 1 }}{{ $_ := set $d "b" 2 }}{{ $_ := unset $d "a" }}{{ $d }}
{{ merge (dict "a" (dict "x" 1) "e" "" "f" false "k" 1) (dict "a" (dict "x" 2 "y" 3) "e" "e" "f" true "k" 2 "n" 0) }} {{ mergeOverwrite (dict "a" (dict "x" 1 "z" 1) "k" 1 "s" "s") (dict "a" (dict "x" 2) "k" 0 "s" "") }}
{{ toJson .map }} {{ toJson .text }} {{ toRawJson .text }} {{ toJson .million }} {{ toJson 1e21 }} {{ toJson 1e-7 }} {{ toJson nil }} {{ toPrettyJson (list .map .none dict) }} {{ fromJson "{\"a\":[1000000]}" }} {{ toJson (dict "10" 1 "9" 2) }}
{{ b64enc .text }} {{ b64enc .text | b64dec }} {{ sha1sum .text }} {{ sha256sum .text }} {{ sha512sum "" }}
{{ regexMatch "^v\\d" .version }} {{ regexMatch "(?i)^WEB[[:punct:]]" .name }} {{ regexFind "\\d+" .version }} {{ regexFindAll "\\d+" .version 2 }} {{ regexFindAll "a*" "baac" -1 | toJson }} {{ regexQuoteMeta "a.b-[c]" }}
{{ regexReplaceAll "v(\\d+)\\.(?P<m>\\d+).*" .version "$m-$1x-$1-$$-$9-$" }} {{ regexReplaceAll "a*" "baac😀" "-" }} {{ regexReplaceAllLiteral "\\." .version "$0" }} {{ regexReplaceAll "(e)" .name (print "$" "{1}x") }}
{{ regexSplit "\\." .version -1 }} {{ regexSplit "\\." .version 2 }} {{ regexSplit "" "abc" -1 | toJson }} {{ regexSplit "a*" "abaabaccadaaae" 5 | toJson }} {{ regexSplit "," ",a," -1 | toJson }} {{ regexSplit "," "" -1 | toJson }}
{{ $v := semver "v1.30.2-rc.1+b7" }}{{ $v }} {{ $v.Major }}.{{ $v.Minor }}.{{ $v.Patch }} {{ $v.Prerelease }} {{ $v.Metadata }} {{ $v.Original }} {{ $v.IncMinor }} {{ $v.IncPatch }} {{ $v.LessThan (semver .version) }} {{ semver "1.2" | $v.Compare }} {{ ge $v.Minor 30 }} {{ printf "%d %s" $v.Minor $v }} {{ toJson $v }}
{{ semverCompare "< v1.25-0" .version }} {{ semverCompare ">=1.2, <2 || 3.x" .version }} {{ semverCompare "1.2 - 1.30" .version }} {{ semverCompare ">= 1.25" "1.30.0-eks" }} {{ semverCompare ">= 1.25-0" "1.30.0-eks" }}
`);

export const refused = lines(String.raw`
{{ .name
{{ }}
{{ if .yes }}
{{ end }}
{{ else }}
{{ if }}{{ end }}
{{ if 1 }}{{ else }}{{ else }}{{ end }}
{{ range .list }}{{ else if 1 }}{{ end }}
{{ break }}
{{ range .list }}{{ else }}{{ continue }}{{ end }}
{{ $x }}
{{ if $x := 1 }}{{ end }}{{ $x }}
{{ $x = 1 }}
{{ $a, $b := 1 }}
{{ .map.k-1 }}
{{ "a }}
{{ "\d" }}
{{ 'ab' }}
{{ 1x }}
{{ 99999999999999999999 }}
{{/* a */ }}
{{ (1 }}
{{ 1) }}
{{ nil }}
{{ 1 | 2 }}
{{ 1 2 }}
{{ "a".b }}
{{ print "a""b" }}
{{ .name 1 }}
{{ 1 | .name }}
{{ .name.length }}
{{ .list.length }}
{{ nothing }}
{{ if false }}{{ constructor }}{{ end }}
{{ template "absent" }}
{{ if 1 }}{{ define "inner" }}{{ end }}{{ end }}
{{ range .name }}{{ end }}
{{ range .three }}{{ end }}
{{ eq .three 3 }}
{{ gt .three 1 }}
{{ eq .list .list }}
{{ eq 1 }}
{{ lt true false }}
{{ len 1 }}
{{ len .missing }}
{{ index .list 4 }}
{{ index .list .three }}
{{ index .missing "a" }}
{{ call .name }}
{{ upper 1 }}
{{ upper .missing }}
{{ upper "a" "b" }}
{{ indent .three "a" }}
{{ repeat -1 "a" }}
{{ substr 3 1 .name }}
{{ div 1 0 }}
{{ divf 1 0 }}
{{ first .name }}
{{ ternary 1 2 "true" }}
{{ fail "stop" }}
{{ mustFromJson "{" }}
{{ regexFind "(" "a" }}
{{ regexFind "(?=a)" "a" }}
{{ semver "one" }}
{{ semverCompare "about 1" "1.0.0" }}
`);
