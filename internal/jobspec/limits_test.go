package jobspec

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

var repeat = strings.Repeat

// doubling returns a job whose locals each use the one before, written PREV.
func doubling(first, next string, n int) string {
	text := "locals {\nv0 = " + first + "\n"
	for i := range n {
		text += fmt.Sprintf("v%d = %s\n", i+1, strings.ReplaceAll(next, "PREV", fmt.Sprint("local.v", i)))
	}
	return text + "}\n" + inJob("")
}

// text returns an expression for a string of n spaces and a newline.
func text(n int) string { return fmt.Sprintf(`indent(%d, "\n")`, n) }

// numbers returns an expression for a tuple of a thousand times n values.
func numbers(n int, value string) string {
	return fmt.Sprintf("flatten([for i in range(%d) : [for j in range(1000) : %s]])", n, value)
}

func yamlBomb() string {
	doc := `a0: &a0 [x, x]\n`
	for i := range 25 {
		doc += fmt.Sprintf(`a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n`, i+1, i)
	}
	return `"` + doc + `"`
}

// untimed returns a budget that a slow machine does not exhaust.
func untimed(work float64) budget { return budget{left: work, deadline: time.Now().Add(time.Hour)} }

func TestDeadline(t *testing.T) {
	_, err := parseWithin(Source{Text: []byte(inJob("priority = 1"))}, budget{left: maxWork})
	wantRefusal(t, err, "took more than")
}

// TestLimits runs on a fraction of the budget, to be quick.
func TestLimits(t *testing.T) {
	const work, deep, long, wild = "MiB of intermediate values", "64 levels", "1000 operators", "1e308"
	const loop = `dynamic "x" {` + "\nfor_each = range(1000)\ncontent {\n"
	tests := []struct{ name, text, want string }{
		{"file size", repeat(" ", maxFileSize+1), "File too large"},
		{"blocks", repeat("a {\n", 1000), deep},
		{"brackets", withValue(repeat("[", 1000)), deep},
		{"mismatched brackets", withValue(repeat("[)", 1000)), deep},
		{"interpolations", withValue(repeat(`"${`, 1000) + "1" + repeat(`}"`, 1000)), deep},
		{"directives", withValue(`"` + repeat("%{/**/if true}", 1000) + `"`), deep},
		{"JSON syntax", `{"job":` + repeat("[", 100) + repeat("]", 100) + "}", deep},
		{"JSON syntax past the decoder's own limit", `{"job":` + repeat("[", 20_000), deep},
		{"template in JSON syntax", `{"job":{"j":{"region":"${` + repeat("(", 1000) + `"}}}`, deep},
		{"labels in config", inTask("config {\na" + repeat(" b", 1000) + " {}\n}"), deep},
		{"value", doubling("1", "[PREV]", 100), deep},
		{"jsondecode", withValue(`jsondecode("` + repeat("[", 5000) + repeat("]", 5000) + `")`), deep},
		{"yamldecode", withValue(`yamldecode("` + repeat("[", 5000) + repeat("]", 5000) + `")`), deep},
		{"YAML cycle", withValue(`yamldecode("&a [*a]")`), deep},
		{"negations", withValue(repeat("!", 5000) + "true"), long},
		{"conditionals", withValue(repeat("true ? 1 : ", 5000) + "1"), long},
		{"splats", withValue("[]" + repeat("[*]", 5000)), long},
		{"name", withValue(repeat("a", 1000)), "Name too long"},
		{"heredoc", withValue("<<E\n" + repeat("\n", 100_000) + "E"), "String too long"},

		{"dynamic", inTask("config {\n" + loop + repeat("a {}\n", 100) + repeat("}\n", 3)), "Too many blocks"},
		{"repeated label", inTask("config {\n" + loop + `a "` + repeat("a", 100_000) + `" {}` + repeat("\n}", 3)), work},
		{"inheritance", inJob("vault { role = " + text(1e5) + " }\n" + repeat("task t {}\n", 100)), work},
		{"nested for", withValue(repeat("[for i in range(1000) : ", 4) + "1]]]]"), work},
		{"template for", withValue(`"` + repeat("%{for i in range(1000)}", 4) + repeat("%{endfor}", 4) + `"`), work},
		{"hidden by try", withValue(`try(` + text(1e9) + `, 1)`), work},
		{"hidden by a conditional", withValue(`true ? "" : ` + text(1e9)), work},
		{"nested try", withValue(repeat("try(", 50) + "1" + repeat(")", 50)), work},
		{"discarded errors", withValue(numbers(1000, "can(nope())")), work},
		{"doubled string", doubling(`"x"`, `"${PREV}${PREV}"`, 60), work},
		{"doubled list", doubling("1", "[PREV, PREV]", 60), work},
		{"doubled type", doubling("1", "true ? null : [PREV, PREV]", 60), work},
		{"nested dynamic", inTask("config {\n" + repeat(loop, 3) + repeat("}\n", 7)), work},
		{"in a default", "variable v { default = " + repeat("[for i in [1,2,3,4] : ", 20) + "1" + repeat("]", 20) + " }\n" + inJob(""), work},
		{"unification", withValue("true ? [] : " + numbers(5, "j")), work},
		{"conversion", withValue("sort(" + numbers(5, "j") + ")"), work},
		{"distinct", withValue("distinct([for j in range(200) : j / 7])"), work},
		{"colliding set", withValue("convert([for j in range(200) : 1 + j / 1e15], set(number))"), work},
		{"set by unification", withValue("true ? [for j in range(200) : 1 + j / 1e15] : setunion([1])"), work},
		{"setproduct", withValue("setproduct(range(1000), range(1000), range(1000))"), work},
		{"format width", withValue(`format("%9999999999s", "")`), work},
		{"format precision", withValue(`format("%.9999999999f", 1)`), work},
		{"format reuse", withValue(`format("` + repeat("%[1]s", 1000) + `", ` + text(1e5) + ")"), work},
		{"formatlist", withValue(`formatlist("%999999d", range(1000))`), work},
		{"join", withValue("join(" + text(1e5) + ", range(1000))"), work},
		{"split", withValue(`split("", ` + text(5e5) + ")"), work},
		{"replace", withValue("replace(" + text(1e5) + `, "", ` + text(1e5) + ")"), work},
		{"regex_replace", withValue("regex_replace(" + text(1e5) + `, " *x| ", "")`), work},
		{"YAML aliases", withValue("yamldecode(" + yamlBomb() + ")"), work},
		{"bcrypt", withValue(`bcrypt("a", 31)`), work},
		{"parseint", withValue(`parseint(replace(` + text(1e5) + `, " ", "1"), 10)`), work},
		{"range", withValue("range(1e12)"), "1024"},

		{"literal", withValue("1e999999999"), wild},
		{"tiny literal", withValue("1e-999999999"), wild},
		{"squaring", doubling("10", "PREV * PREV", 60), wild},
		{"infinity", withValue("1 / 0"), wild},
		{"operand", withValue(`"1e99999999" % 7`), wild},
		{"index", withValue(`[1]["1e99999999"]`), wild},
		{"computed index", withValue(`[1][lower("1e99999999")]`), wild},
		{"argument", withValue(`ceil("1p999999999")`), wild},
		{"verb", withValue(`format("%d", "1e99999999")`), wild},
		{"set of numbers", withValue(`convert(["1e99999999"], set(number))`), wild},
		{"field", inJob(`priority = "1e99999999"`), wild},
		{"YAML key", withValue(`yamldecode("1e99999999: a")`), wild},
		{"in JSON", withValue(`jsondecode("1e99999999")`), wild},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := parseWithin(Source{Text: []byte(tt.text)}, untimed(maxWork/16))
			wantRefusal(t, err, tt.want)
		})
	}
}

func TestLimitsAdmitLargeJobs(t *testing.T) {
	for name, text := range map[string]string{
		"long heredoc":         withValue("<<E\n" + repeat(repeat("x", 60)+"\n", 5000) + "E"),
		"commit as a key":      withValue(`{"12e34567" = format("%s-%d", "12e34567", 1)}[lower("12e34567")]`),
		"default bcrypt":       withValue(`bcrypt("a")`),
		"distinct of hundreds": withValue(`distinct(formatlist("host-%d", range(500)))`),
		"thousands of groups": "locals { names = " + numbers(2, `"g${i}-${j}"`) + " }\n" + inJob(`
			dynamic "group" {
				for_each = local.names
				labels   = [local.names[group.key]]
				content {
					task "t" {
						config { args = ["-name", group.value] }
					}
				}
			}`),
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := parseWithin(Source{Text: []byte(text)}, untimed(maxWork)); err != nil {
				t.Error(err)
			}
		})
	}
}
