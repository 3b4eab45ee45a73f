package audit

import (
	"slices"
	"testing"
	"time"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger/record"
	"verax/watcher/pause"
)

func TestKeysListsThoseKnownOnlyFromOrders(t *testing.T) {
	w := newWriter(t)
	halt := func(origin string, key checkpoint.PrivateKey) {
		order := pause.NewOrder(time.UnixMilli(1), "silence")
		signed, err := order.Sign(origin, key)
		must.Succeed(t, err)
		must.Succeed(t, w.Record(record.Actor{By: "watchdog", Via: "watchdog"}, &record.Halt{Order: order.ID.String(), Signed: signed}))
	}
	present, deaf := checkpoint.GenerateKey(), checkpoint.GenerateKey()
	must.Succeed(t, w.Record(record.Body(), &record.Watcher{Role: record.Watchdog, Key: present.Public()}))
	for _, key := range []checkpoint.PrivateKey{deaf, present, deaf} {
		halt(w.Origin(), key)
	}
	halt("elsewhere", checkpoint.GenerateKey())
	must.Succeed(t, w.Close())
	keys, err := open(t, w.site.Dir).Keys()
	must.Succeed(t, err)
	if want := []Key{newKey("watchdog", present.Public()), newKey("watchdog", deaf.Public())}; !slices.Equal(keys.Keys[3:], want) {
		t.Errorf("got %v, want %v", keys.Keys[3:], want)
	}
}
