package store

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"verax/watcher/watchtower/fleet"
)

// A body is stored in two parts, so that a beat does not rewrite the larger: the
// cold part is these fields, and the hot part is all the others.
type coldPart struct {
	Labels       map[string]string `json:"labels,omitempty"`
	Troubles     []fleet.Trouble   `json:"troubles,omitempty"`
	Acknowledged []fleet.Trouble   `json:"acknowledged,omitempty"`
	Timeline     []fleet.Event     `json:"timeline,omitempty"`
}

func coldOf(b *fleet.Body) coldPart {
	return coldPart{b.Labels, b.Troubles, b.Acknowledged, b.Timeline}
}

func (c coldPart) into(b *fleet.Body) {
	b.Labels, b.Troubles, b.Acknowledged, b.Timeline = c.Labels, c.Troubles, c.Acknowledged, c.Timeline
}

// An edit is a changed body and what to write for it. Cold is nil if that part is as it was.
type edit struct {
	body      *fleet.Body
	hot, cold []byte
}

// apply shows fn a copy of old, which may be nil. It gives nil if fn changed nothing.
func apply(origin string, old *fleet.Body, fn func(*fleet.Body) bool) (*edit, error) {
	var body fleet.Body
	if old != nil {
		body = *old
		coldPart{maps.Clone(old.Labels), slices.Clone(old.Troubles), slices.Clone(old.Acknowledged), slices.Clone(old.Timeline)}.into(&body)
	}
	if !fn(&body) {
		return nil, nil
	}
	if !body.Enrolled() || body.Origin() != origin {
		return nil, fmt.Errorf("cannot store %q: no key of that name is enrolled", origin)
	}
	e, hot := edit{body: &body}, body
	coldPart{}.into(&hot)
	var err error
	if e.hot, err = json.Marshal(&hot); err == nil {
		if old != nil && reflect.DeepEqual(coldOf(old), coldOf(&body)) {
			coldOf(old).into(&body)
		} else {
			e.cold, err = json.Marshal(coldOf(&body))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot store %q: %w", origin, err)
	}
	return &e, nil
}

// decode joins the parts. If cold is nil, it is that of known.
func decode(origin string, hot, cold []byte, known *fleet.Body) (*fleet.Body, error) {
	var body fleet.Body
	var part coldPart
	err := json.Unmarshal(hot, &body)
	if cold == nil && known != nil {
		part = coldOf(known)
	} else if err == nil {
		err = json.Unmarshal(cold, &part)
	}
	if err != nil {
		return nil, fmt.Errorf("what is stored of %q is damaged: %w", origin, err)
	}
	part.into(&body)
	return &body, nil
}
