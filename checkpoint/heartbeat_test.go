package checkpoint

import (
	"bytes"
	"reflect"
	"testing"

	"verax/checkpoint/must"
)

func TestHeartbeatShowsOnlyWhatWasSigned(t *testing.T) {
	key := GenerateKey()
	beat := &Heartbeat{Origin: "verax/test", Size: 3, Sequence: 7, AtMs: 1000, Halt: &Halt{Reason: "why"}, Orders: []string{"id"}}
	file := must.Get(beat.Sign(key))
	if got, err := OpenHeartbeat(file, key.Public()); err != nil || !reflect.DeepEqual(got, beat) {
		t.Fatalf("opened %+v, %v", got, err)
	}
	for name, changed := range map[string][]byte{
		"a later time": bytes.Replace(file, []byte(`"atMs":1000`), []byte(`"atMs":2000`), 1),
		"another key":  must.Get(beat.Sign(GenerateKey())),
		"half a file":  file[:len(file)/2],
	} {
		if _, err := OpenHeartbeat(changed, key.Public()); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestCosignatureIsFoundByItsKeyAlone(t *testing.T) {
	body, head := GenerateKey(), Head{Origin: "verax/test", Size: 3}
	first, second := must.Get(NewCosigner("first", GenerateKey())), must.Get(NewCosigner("second", GenerateKey()))
	own := must.Get(head.Sign(body))
	signed := bytes.Join([][]byte{own, must.Get(first.Cosign(head)), must.Get(second.Cosign(head))}, nil)
	if got, err := OpenCosignature(signed, second.Key().Key); err != nil || got.Head != head || got.By != second.Key() {
		t.Errorf("opened %+v, %v", got, err)
	}
	if _, err := OpenCosignature(signed, body.Public()); err == nil {
		t.Error("the body's own signature passed as a cosignature")
	}
	if _, err := OpenCosignature(bytes.Replace(signed, []byte("\n3\n"), []byte("\n4\n"), 1), first.Key().Key); err == nil {
		t.Error("a cosignature served another head")
	}
	if _, alone, err := OwnSignature(signed, body.Public()); err != nil || !bytes.Equal(alone, own) {
		t.Errorf("the body's own signature is %q, %v", alone, err)
	}
}
