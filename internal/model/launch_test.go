package model

import (
	"strings"
	"testing"
	"time"
)

func TestNextLaunches(t *testing.T) {
	for _, c := range []struct{ crons, zone, from, want string }{
		{"0 9 * * *;30 9 * * *", "Asia/Kolkata", "2030-01-01T00:00:00Z", "01T03:30 01T04:00 02T03:30"},
		{"0 9 * * *", "America/New_York", "2030-03-09T00:00:00Z", "09T14:00 10T13:00 11T13:00"},
		{"30 2 * * *", "America/New_York", "2030-03-09T00:00:00Z", "09T07:30 11T06:30 12T06:30"}, // the 10th has no 2:30
		{"30 1 * * *", "America/New_York", "2030-11-03T00:00:00Z", "03T05:30 03T06:30 04T06:30"}, // the 3rd has two 1:30s
		{"0 0 30 2 *", "UTC", "2030-01-01T00:00:00Z", ""},
	} {
		from, err := time.Parse(time.RFC3339, c.from)
		if err != nil {
			t.Fatal(err)
		}
		p := &Periodic{Crons: strings.Split(c.crons, ";"), TimeZone: c.zone}
		var got []string
		for at := p.Next(TimeOf(from)); at != 0 && len(got) < 3; at = p.Next(at) {
			got = append(got, at.Std().Format("02T15:04"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s in %s: got %v, want %s", c.crons, c.zone, got, c.want)
		}
	}
}
