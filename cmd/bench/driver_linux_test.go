package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"uuid"

	"golang.org/x/sync/errgroup"
)

// prose gives text of that size which no two seeds share, so that it compresses as real arguments would.
func prose(seed uint64, size int) []byte {
	random := rand.New(rand.NewPCG(seed, 1))
	words := vocabulary()
	text := make([]byte, 0, size+16)
	for len(text) < size {
		text = append(append(text, words[random.IntN(1+random.IntN(len(words)))]...), ' ')
	}
	return text[:size]
}

var vocabulary = sync.OnceValue(func() (words []string) {
	random := rand.New(rand.NewPCG(0, 0))
	for range 2000 {
		word := make([]byte, 2+random.IntN(8))
		for i := range word {
			word[i] = "eeeettaaooiinnsshrdlcumwfgypb"[random.IntN(29)]
		}
		words = append(words, string(word))
	}
	return words
})

// A load is calls in a closed loop. Every byte of every answer is checked.
type load struct {
	server
	connections int
	// tokens and tools are taken in turn.
	tokens []string
	tools  int
	// bytes is the size of each call's text, which is cut from a corpus, unless it names one of largeResults.
	bytes  int
	result string
}

var corpus = sync.OnceValue(func() []byte { return prose(1, 16<<20) })

// A run is what a load did.
type run struct {
	calls  int64
	rate   float64 // a second
	median time.Duration
	cpu    time.Duration // of the server, for each call
}

func (l load) run(b *testing.B, length time.Duration) run {
	began := time.Now()
	return l.runWhile(b, func(int64) bool { return time.Since(began) < length })
}

func (l load) runWhile(b *testing.B, more func(calls int64) bool) run {
	b.Helper()
	target, err := url.Parse(l.url)
	check(b, err)
	heads := make([]string, max(len(l.tokens), 1))
	for i := range heads {
		heads[i] = "POST /mcp HTTP/1.1\r\nHost: " + target.Host + "\r\nContent-Type: application/json\r\n" +
			"Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2025-06-18\r\n"
		if l.tokens != nil {
			heads[i] += "Authorization: Bearer " + l.tokens[i] + "\r\n"
		}
	}
	corpus()
	var calls atomic.Int64
	var callers errgroup.Group
	times := make([][]time.Duration, l.connections)
	began, cpu := time.Now(), cpuOf(b, l.pid)
	for i := range times {
		callers.Go(func() error {
			conn, err := net.Dial("tcp", target.Host)
			if err != nil {
				return err
			}
			defer conn.Close()
			caller := caller{load: l, wire: newWire(conn)}
			for more(calls.Load()) {
				n := calls.Add(1)
				took, err := caller.call(heads[int(n)%len(heads)], n)
				if err != nil {
					return err
				}
				times[i] = append(times[i], took)
			}
			return nil
		})
	}
	check(b, callers.Wait())
	total := calls.Load()
	return run{total, float64(total) / time.Since(began).Seconds(), median(slices.Concat(times...)), (cpuOf(b, l.pid) - cpu) / time.Duration(total)}
}

type caller struct {
	load
	*wire
	request []byte
}

func (c *caller) call(head string, n int64) (time.Duration, error) {
	text := corpus()[rand.IntN(len(corpus())-c.bytes):][:c.bytes]
	members := [][]byte{[]byte(`{"content":[{"type":"text","text":"`), text, []byte(`"}]`)}
	if c.result != "" {
		text, members = []byte(c.result), [][]byte{bytes.TrimSuffix(largeResults[c.result](), []byte("}"))}
	}
	envelope := strconv.AppendInt(append(c.request[:0], `{"jsonrpc":"2.0","id":`...), n, 10)
	r := append(envelope, `,"method":"tools/call","params":{"name":"up_echo`...) //nolint:gocritic // the answer begins as the request does
	r = append(strconv.AppendInt(r, n%int64(max(c.tools, 1)), 10), `","arguments":{"text":"`...)
	c.request = append(append(r, text...), `"}}}`...)

	began := time.Now()
	if err := c.write(head, c.request); err != nil {
		return 0, err
	}
	ok, answer, err := c.read()
	took := time.Since(began)
	if err == nil && (!ok || !c.isEnd(after(after(answer, envelope, []byte(`,"result":`)), members...))) {
		err = fmt.Errorf("call %d got a wrong answer: %.300s", n, answer)
	}
	return took, err
}

// after gives what follows those pieces, or nil if text begins in another way.
func after(text []byte, pieces ...[]byte) []byte {
	for _, piece := range pieces {
		if !bytes.HasPrefix(text, piece) {
			return nil
		}
		text = text[len(piece):]
	}
	return text
}

// isEnd checks what follows a result's own members. Only a body, which takes a token, adds a ref.
func (l *load) isEnd(rest []byte) bool {
	if l.tokens == nil {
		return string(rest) == "}}"
	}
	ref, closed := bytes.CutSuffix(after(rest, []byte(`,"_meta":{"verax/ref":"`)), []byte(`"}}}`))
	_, err := uuid.Parse(string(ref))
	return closed && err == nil
}

func median[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}

// cpuOf gives the user and system time that a process has used.
func cpuOf(b *testing.B, pid int) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	check(b, err)
	var user, system int64
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:13], " "), &user, &system)
	check(b, err)
	return time.Duration(user+system) * 10 * time.Millisecond
}
