package alert

import (
	"fmt"
	"hash/maphash"
	"maps"
	"strings"
	"time"

	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/report"
)

// An identity stands for a label set, by which Alertmanager tells alerts apart.
type identity struct {
	origin string
	kind   fleet.Kind
	labels uint64
}

// A firing is one trouble in force.
type firing struct {
	identity
	sinceMs   int64
	summary   string
	ownLabels map[string]string
}

type firings map[identity]firing

func firingsOf(bodies []*fleet.Body, seed maphash.Seed) firings {
	all := firings{}
	for _, body := range bodies {
		for _, trouble := range body.Troubles {
			id := identity{origin: body.Origin(), kind: trouble.Kind}
			for name, value := range body.Labels {
				id.labels ^= maphash.Comparable(seed, [2]string{name, value})
			}
			all[id] = firing{id, trouble.SinceMs, trouble.Summary, body.Labels}
		}
	}
	return all
}

// A postable is an alert in Alertmanager's API v2.
type postable struct {
	Labels      map[string]string `json:"labels"`
	Annotations annotations       `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

type annotations struct {
	Summary     string `json:"summary"`
	Description string `json:"description"`
	Watchtower  string `json:"watchtower"`
	Cause       string `json:"cause,omitempty"`
	Command     string `json:"command,omitempty"`
}

func (f firing) postable(watchtower string, now, ends time.Time) postable {
	notes := annotations{
		Summary:     fmt.Sprintf("%s: %s: %s", report.Quote(f.origin), f.kind, report.Quote(f.summary)),
		Description: report.Advice(f.kind),
		Watchtower:  watchtower,
	}
	if f.kind == fleet.Halted {
		notes.Cause, notes.Command = report.Quote(f.summary), "verax resume"
	}
	// Another replica's clock may have dated the trouble, and no alert can end before it starts.
	return postable{f.labelSet(), notes, time.UnixMilli(min(f.sinceMs, now.UnixMilli())).UTC(), ends.UTC()}
}

func (f firing) labelSet() map[string]string {
	name, severity := "Verax", "critical"
	for word := range strings.SplitSeq(string(f.kind), "-") {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	if f.kind == fleet.WatchdogMissing {
		severity = "warning"
	}
	labels := map[string]string{"alertname": name, "origin": f.origin, "kind": string(f.kind), "severity": severity}
	maps.Copy(labels, f.ownLabels) // enrolment refuses a name that is taken, or that Alertmanager would not like
	return labels
}
