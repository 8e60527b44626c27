package template

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/Masterminds/sprig/v3"
	sockaddr "github.com/hashicorp/go-sockaddr/template"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"drover/internal/templang"
)

// helpers returns the functions that depend on nothing but their arguments. The last
// argument is the subject, so that it can be piped in.
var helpers = sync.OnceValue(func() map[string]any {
	all := map[string]any{
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,

		"add":      arithmetic(func(a, b int64) int64 { return a + b }, func(a, b float64) float64 { return a + b }),
		"subtract": arithmetic(func(a, b int64) int64 { return a - b }, func(a, b float64) float64 { return a - b }),
		"multiply": arithmetic(func(a, b int64) int64 { return a * b }, func(a, b float64) float64 { return a * b }),
		"divide":   arithmetic(func(a, b int64) int64 { return a / b }, func(a, b float64) float64 { return a / b }),
		"modulo":   arithmetic(func(a, b int64) int64 { return a % b }, nil),
		"minimum":  arithmetic(func(a, b int64) int64 { return min(a, b) }, func(a, b float64) float64 { return min(a, b) }),
		"maximum":  arithmetic(func(a, b int64) int64 { return max(a, b) }, func(a, b float64) float64 { return max(a, b) }),

		"base64Encode":    func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		"base64URLEncode": func(s string) string { return base64.URLEncoding.EncodeToString([]byte(s)) },
		"base64Decode":    func(s string) (string, error) { return asText(base64.StdEncoding.DecodeString(s)) },
		"base64URLDecode": func(s string) (string, error) { return asText(base64.URLEncoding.DecodeString(s)) },
		"md5sum":          func(s string) string { return fmt.Sprintf("%x", md5.Sum([]byte(s))) },
		"sha256Hex":       func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) },
		"hmacSHA256Hex":   hmacSHA256Hex,

		"byMeta": byMeta, "byTag": byTag, "loop": loop, "explodeMap": explodeMap, "in": holds,
		"contains":       func(item, list any) bool { return holds(list, item) },
		"containsAll":    func(items, list any) bool { return !anyOf(items, list, false) },
		"containsAny":    func(items, list any) bool { return anyOf(items, list, true) },
		"containsNone":   func(items, list any) bool { return !anyOf(items, list, true) },
		"containsNotAll": func(items, list any) bool { return anyOf(items, list, false) },
		"mergeMap":       merger(false), "mergeMapWithOverride": merger(true),

		"indent": indent, "split": split, "splitToMap": splitToMap, "replace": replaceAll, "replaceAll": replaceAll,
		"regexMatch": regexp.MatchString, "regexReplaceAll": regexReplaceAll,
		"toLower": strings.ToLower, "toUpper": strings.ToUpper, "trimSpace": strings.TrimSpace,
		"toTitle":    func(s string) string { return cases.Title(language.Und, cases.NoLower).String(s) },
		"join":       func(separator string, list []string) string { return strings.Join(list, separator) },
		"trim":       func(cutset, s string) string { return strings.Trim(s, cutset) },
		"trimPrefix": func(prefix, s string) string { return strings.TrimPrefix(s, prefix) },
		"trimSuffix": func(suffix, s string) string { return strings.TrimSuffix(s, suffix) },

		"parseBool":  orZero(strconv.ParseBool),
		"parseFloat": orZero(func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }),
		"parseInt":   orZero(func(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) }),
		"parseUint":  orZero(func(s string) (uint64, error) { return strconv.ParseUint(s, 10, 64) }),
		"parseJSON":  parser(json.Unmarshal), "parseYAML": parser(yaml.Unmarshal),

		"toJSON": toJSON(true, ""), "toJSONPretty": toJSON(true, "  "),
		"toUnescapedJSON": toJSON(false, ""), "toUnescapedJSONPretty": toJSON(false, "  "),
		"toYAML": toYAML, "toTOML": toTOML, "sockaddr": socketAddress, "timestamp": timestamp,
	}
	library := sprig.GenericFuncMap()
	// Sprig's merges can recurse for ever on arguments that share parts.
	library["merge"], library["mustMerge"] = merger(false), merger(false)
	library["mergeOverwrite"], library["mustMergeOverwrite"] = merger(true), merger(true)
	for _, name := range templang.Provided() {
		if short, found := strings.CutPrefix(name, templang.SprigPrefix); found {
			all[name] = library[short]
		}
	}
	return all
})

func asText(data []byte, err error) (string, error) { return string(data), err }

func hmacSHA256Hex(message, key string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return hex.EncodeToString(mac.Sum(nil))
}

func replaceAll(old, with, s string) string { return strings.ReplaceAll(s, old, with) }

func regexReplaceAll(pattern, with, s string) (string, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return "", err
	}
	return re.ReplaceAllString(s, with), nil
}

// indent leaves empty lines empty.
func indent(spaces int, s string) string {
	var out strings.Builder
	for line := range strings.Lines(s) {
		if line != "\n" {
			out.WriteString(strings.Repeat(" ", spaces))
		}
		out.WriteString(line)
	}
	return out.String()
}

func split(separator, s string) []string {
	if s = strings.TrimSpace(s); s == "" {
		return []string{}
	}
	return strings.Split(s, separator)
}

func splitToMap(between, within, s string) map[string]string {
	pairs := map[string]string{}
	for _, pair := range split(between, s) {
		if key, value, found := strings.Cut(pair, within); found {
			pairs[key] = value
		}
	}
	return pairs
}

// orZero makes a parser read "" as the zero value.
func orZero[T any](parse func(string) (T, error)) func(string) (T, error) {
	return func(s string) (value T, err error) {
		if s == "" {
			return value, nil
		}
		return parse(s)
	}
}

func parser(unmarshal func([]byte, any) error) func(string) (any, error) {
	return func(s string) (value any, err error) {
		if s == "" {
			return map[string]any{}, nil
		}
		err = unmarshal([]byte(s), &value)
		return value, err
	}
}

func toJSON(escapeHTML bool, indent string) func(any) (string, error) {
	return func(value any) (string, error) {
		var out strings.Builder
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(escapeHTML)
		encoder.SetIndent("", indent)
		err := encoder.Encode(value)
		return strings.TrimSpace(out.String()), err
	}
}

func toYAML(value any) (string, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return strings.TrimSpace(out.String()), err
}

// toTOML writes to a bounded buffer, since each table repeats its parents' names.
func toTOML(value any) (string, error) {
	out := output{meter: new(meter)}
	err := toml.NewEncoder(&out).Encode(value)
	return strings.TrimSpace(out.bytes.String()), err
}

func timestamp(layout ...string) string {
	now := time.Now().UTC()
	switch {
	case len(layout) == 0:
		return now.Format(time.RFC3339)
	case layout[0] == "unix":
		return strconv.FormatInt(now.Unix(), 10)
	}
	return now.Format(layout[0])
}

// sockaddrPipeline matches go-sockaddr's own functions with literal arguments. Its
// language is text/template again, which would run unmetered.
var sockaddrPipeline = sync.OnceValue(func() *regexp.Regexp {
	const literals = `(\s+("[^"\\]*(\\.[^"\\]*)*"|-?[0-9]+))*\s*`
	return regexp.MustCompile(`^\s*Get[A-Za-z]+` + literals + `(\|\s*(attr|exclude|include|join|limit|math|offset|sort|unique)` + literals + `)*$`)
})

func socketAddress(words ...string) (string, error) {
	const maxLength = 1 << 10
	pipeline := strings.Join(words, " ")
	if len(pipeline) > maxLength || !sockaddrPipeline().MatchString(pipeline) {
		return "", errors.New(`want one pipeline with literal arguments, such as GetAllInterfaces | include "type" "IPv4" | attr "address"`)
	}
	return sockaddr.Parse("{{" + pipeline + "}}")
}
