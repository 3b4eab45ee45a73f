package bench

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"verax/policy/rawjson"
)

const largeResult = 5 << 20

// largeResults are what the echo server answers to these texts. JSON costs most where
// it has many escapes or many small values.
var largeResults = map[string]func() []byte{
	"prose": sync.OnceValue(func() []byte { return textResult(prose(0, largeResult)) }),
	"code": sync.OnceValue(func() []byte {
		var code []byte
		for words := bytes.Fields(prose(0, largeResult)); len(code) < largeResult*9/10; words = words[4:] {
			code = fmt.Appendf(code, "\t%s = %s(\"%s\", %s) // né\n", words[0], words[1], words[2], words[3])
		}
		return textResult(code)
	}),
	"rows": sync.OnceValue(func() []byte {
		random, rows := rand.New(rand.NewPCG(0, 0)), []byte(`{"content":[],"structuredContent":{"rows":[`)
		for words := bytes.Fields(prose(0, largeResult)); len(rows) < largeResult; words = words[2:] {
			rows = fmt.Appendf(rows, `{"id":%d,"name":"%s","price":%.2f,"active":true,"tags":["%s"]},`, len(rows), words[0], 100*random.Float64(), words[1])
		}
		return append(rows[:len(rows)-1], `]}}`...)
	}),
}

func textResult(text []byte) []byte {
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, rawjson.AppendString(nil, string(text)))
}

func BenchmarkCallsThatAreLarge(b *testing.B) {
	// The body hashes arguments twice, and an echo of them once more. It hashes a result once.
	b.Run("arguments", func(b *testing.B) { timeLarge(b, load{bytes: 1 << 20}, 3<<20) })
	for _, name := range []string{"prose", "code", "rows"} {
		b.Run(name, func(b *testing.B) { timeLarge(b, load{result: name}, len(largeResults[name]())) })
	}
}

func timeLarge(b *testing.B, calls load, hashed int) {
	upstream, yardstick := startEcho(b)
	text := corpus()[:hashed]
	hashing := medianTime(func() { sha256.Sum256(text) })
	calls.connections = 1
	newGateway(b, upstream).serve().beside(b, yardstick, calls, map[string]func(own, plain run) float64{
		"ms":           func(own, _ run) float64 { return milliseconds(own.median) },
		"yardstick-ms": func(_, plain run) float64 { return milliseconds(plain.median) },
		"hashing-ms":   func(_, _ run) float64 { return hashing },
		"times":        func(own, plain run) float64 { return (milliseconds(own.median) - hashing) / milliseconds(plain.median) },
	})
}
