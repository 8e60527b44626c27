package ui

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"net/url"
	"strings"
	"time"

	"drover/agent/bodies"
	"drover/internal/wire/rest"
)

func usagePages() []page {
	return within("Usage",
		show("GET /ui/usage", "usage", loadUsage),
		raw("GET /ui/usage/totals.csv", exportUsage("/v1/usage?", (*rest.UsageReport).Records)),
		raw("GET /ui/usage/series.csv", exportUsage("/v1/usage/series?top=500&", (*rest.UsageSeries).Records)),
	)
}

// usageQuery is what the menus say.
type usageQuery struct {
	Namespace          string // empty: all
	Range, By, Measure menu
	First, Last        string // of a custom range: dates, both included
	from, to           string // as the API takes them
}

func readUsageQuery(v *visit, now time.Time) (usageQuery, error) {
	f := &fields{visit: v}
	q := usageQuery{
		Namespace: subtreeParam(v),
		Range: f.pick("Period", "range", choice{"24h", "Last 24 hours"}, choice{"168h", "Last 7 days"}, choice{"720h", "Last 30 days"},
			choice{"month", "This month"}, choice{"last-month", "Last month"}, choice{"8760h", "Last 365 days"}, choice{"custom", "Between dates…"}),
		By:      f.pick("Group by", "by", choice{"team", "Team"}, choice{"namespace", "Namespace"}, choice{"job", "Job"}, choice{"pool", "Pool"}, choice{"priority", "Priority"}),
		Measure: f.pick("Chart", "measure", choice{"cost", "Cost"}, choice{"cores", "Core-hours"}, choice{"memory", "GiB-hours"}, choice{"gpus", "GPU-hours"}),
	}
	month := now.AddDate(0, 0, 1-now.Day())
	switch q.from = q.Range.Chosen; q.Range.Chosen {
	case "month":
		q.from = month.Format(time.DateOnly)
	case "last-month":
		q.from, q.to = month.AddDate(0, -1, 0).Format(time.DateOnly), month.Format(time.DateOnly)
	case "custom":
		q.First, q.Last = cmp.Or(v.param("first"), month.Format(time.DateOnly)), cmp.Or(v.param("last"), now.Format(time.DateOnly))
		last, err := time.Parse(time.DateOnly, q.Last)
		if err != nil || q.Last < q.First {
			f.refuse("The days must be dates such as 2026-01-31, with the last not before the first.")
		}
		q.from, q.to = q.First, last.AddDate(0, 0, 1).Format(time.DateOnly)
	}
	if !v.r.Form.Has("namespace") && v.scope() != "" { // so that a delegate's teams are their children
		held, err := v.rightsIn(v.scope(), "")
		if f.err = cmp.Or(f.err, err); held.Any("read-usage") {
			q.Namespace = v.scope()
		}
	}
	return q, f.err
}

// api returns the query as the API's parameters.
func (q usageQuery) api() string {
	return url.Values{"namespace": {cmp.Or(q.Namespace, "*")}, "by": {q.By.Chosen}, "from": {q.from}, "to": {q.to}}.Encode()
}

// measure returns what is charted of some usage.
func (q usageQuery) measure(u rest.Usage) float64 {
	switch q.Measure.Chosen {
	case "cores":
		return u.CoreSeconds / 3600
	case "memory":
		return u.GiBSeconds / 3600
	case "gpus":
		return u.GPUSeconds / 3600
	}
	return u.Cost
}

type usagePage struct {
	usageQuery
	Subtree              menu
	From, To             time.Time
	Step                 string
	Total                usageRow
	Rows                 []usageRow
	Chart                chart
	Unpriced             bool // so the chart shows cores unasked
	TotalsCSV, SeriesCSV string
}

type usageRow struct {
	Name, URL, Colour         string
	Cost, Cores, Memory, GPUs string
	Share                     meter
}

func newUsageRow(u rest.Usage) usageRow {
	return usageRow{Cost: figure(u.Cost), Cores: figure(u.CoreSeconds / 3600), Memory: figure(u.GiBSeconds / 3600), GPUs: figure(u.GPUSeconds / 3600)}
}

func loadUsage(v *visit) (p usagePage, err error) {
	if p.usageQuery, err = readUsageQuery(v, time.Now().UTC()); err != nil {
		return p, err
	}
	if p.Subtree, err = v.namespaceMenu("All", p.Namespace); err != nil {
		return p, err
	}
	var series rest.UsageSeries
	load := func() error {
		series = rest.UsageSeries{}
		return v.get(at("/v1/usage/series?top=%s&rank=%s&", pageSize, p.Measure.Chosen)+p.api(), &series)
	}
	if err = load(); err == nil && v.param("measure") == "" && len(series.Rows) > 0 && series.Total.Cost == 0 {
		p.Unpriced, p.Measure.Chosen = true, "cores"
		err = load()
	}
	if err != nil {
		return p, err
	}
	p.From, p.To, p.Step, p.Total = series.Bounds[0], series.Bounds[len(series.Bounds)-1], series.Step, newUsageRow(series.Total)
	p.TotalsCSV, p.SeriesCSV = "/ui/usage/totals.csv?"+v.r.URL.RawQuery, "/ui/usage/series.csv?"+v.r.URL.RawQuery
	var lines []chartLine
	for i, r := range series.Rows {
		row := p.row(v, r, series.Total)
		row.Colour = seriesColour(i)
		line := chartLine{Name: row.Name}
		for _, step := range r.Steps {
			line.Values = append(line.Values, p.measure(step))
		}
		p.Rows, lines = append(p.Rows, row), append(lines, line)
	}
	p.Chart = newChart(series.Bounds, series.Step == "hour", lines)
	return p, nil
}

func (q usageQuery) row(v *visit, r rest.SeriesRow, total rest.Usage) usageRow {
	row := newUsageRow(r.Usage)
	row.Share = newMeter(q.measure(r.Usage), q.measure(total), "")
	row.Share.Tone, row.Share.Label = "idle", fmt.Sprintf("%.0f%%", row.Share.Percent)
	_, key := r.Key(q.By.Chosen)
	switch row.Name = strings.Join(key, " › "); {
	case r.Others > 0:
		row.Name = number(r.Others) + " more"
	case q.By.Chosen == "priority":
		row.Name = "Priority " + row.Name
	case q.By.Chosen == "team" && r.Namespace == q.Namespace:
		row.Name += " (its own jobs)"
	case q.By.Chosen == "team" || q.By.Chosen == "namespace":
		row.URL = v.with("namespace", r.Namespace)
	}
	return row
}

// exportUsage serves the answer of an API route, whose address ends in ? or &, as CSV.
func exportUsage[T any](route string, records func(*T) [][]string) func(*visit) error {
	return func(v *visit) error {
		q, err := readUsageQuery(v, time.Now().UTC())
		if err != nil {
			return err
		}
		var usage T
		if err := v.get(route+q.api()+"&rank="+q.Measure.Chosen, &usage); err != nil {
			return err
		}
		v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		v.w.Header().Set("Content-Disposition", `attachment; filename="usage-by-`+q.By.Chosen+`.csv"`)
		_ = csv.NewWriter(bodies.Impatient(v.w)).WriteAll(records(&usage)) // the visitor may have left
		return nil
	}
}
