package rest

import "time"

// UsageReport answers GET /v1/usage?namespace=NAME&by=&from=&to=. Its rows add up to its Total.
type UsageReport struct {
	Namespace, By string
	From, To      time.Time // what it covers, which may be wider than what was asked
	Rows          []UsageRow
	Total         Usage
}

// Usage is what was reserved over some time, and its price.
type Usage struct{ CoreSeconds, GiBSeconds, GPUSeconds, Cost float64 }

// UsageRow has those of its first four fields that the report is by.
type UsageRow struct {
	Namespace string `json:",omitempty"` // as it was named at the time
	Job       string `json:",omitempty"` // empty, by job, for those beyond the limit on named jobs
	Pool      string `json:",omitempty"`
	Priority  int    `json:",omitzero"`
	Deleted   bool   `json:",omitzero"` // the namespace has been
	Usage
}

// UsageEvent is the payload of the topic Usage. No two cover the same moment of an allocation.
type UsageEvent struct {
	From, To time.Time
	UsageRow
}
