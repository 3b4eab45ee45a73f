package bench

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	verax "verax/body"
	"verax/body/config"
	"verax/cmd/internal/rig"
)

// The benchmark's own binary also plays the programs around the body, each in a process of its own.
const roleFlag = "-role"

// play runs a role, if the command line names one, and reports whether it did.
func play(args []string) bool {
	if len(args) < 3 || args[1] != roleFlag {
		return false
	}
	var err error
	switch args[2] {
	case "echo":
		err = listenAs(serveEcho)
	case "echo-one":
		echoTools = 1
		err = listenAs(serveEcho)
	case "echo-stdio":
		err = echoLines(os.Stdin, os.Stdout)
	case "proxy":
		err = listenAs(func(l net.Listener) error { return serveProxy(l, args[3]) })
	case "slow-body":
		err = serveOnSlowDisk(args[3])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return true
}

// A server is a process that answers MCP at a URL.
type server struct {
	url string
	pid int
}

func startRole(b *testing.B, role ...string) server {
	process := rig.Start(b, exec.Command(os.Args[0], append([]string{roleFlag}, role...)...))
	return server{process.Await(`url=(\S+)`)[1], process.PID()}
}

func listenAs(serve func(net.Listener) error) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "url=http://%s/mcp\n", listener.Addr())
	return serve(listener)
}

// serveProxy is the yardstick: Go's reverse proxy with pooled connections and buffers. It knows no MCP.
func serveProxy(listener net.Listener, to string) error {
	target, err := url.Parse(to)
	if err != nil {
		return err
	}
	target.Path = ""
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: &http.Transport{MaxIdleConnsPerHost: 256}, BufferPool: &buffers{},
	}
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise the first bytes of a large answer close the request under the proxy's feet.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
}

type buffers struct{ sync.Pool }

func (b *buffers) Put(buffer []byte) { b.Pool.Put(&buffer) }

func (b *buffers) Get() []byte {
	if buffer, ok := b.Pool.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 32<<10)
}

const slowSync = 5 * time.Millisecond

type slowDisk struct{ vfs.FS }

func (d slowDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return slowed(d.FS.Create(name, category))
}

func (d slowDisk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return slowed(d.FS.ReuseForWrite(old, name, category))
}

func (d slowDisk) OpenDir(name string) (vfs.File, error) { return slowed(d.FS.OpenDir(name)) }

type slowFile struct{ vfs.File }

func slowed(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return slowFile{file}, nil
}

func (f slowFile) Sync() error     { time.Sleep(slowSync); return f.File.Sync() }
func (f slowFile) SyncData() error { time.Sleep(slowSync); return f.File.SyncData() }

func serveOnSlowDisk(envFile string) error {
	vfs.Default = slowDisk{vfs.Default}
	settings, err := config.Load(nil, envFile)
	if err != nil {
		return err
	}
	verax.TuneRuntime()
	running, err := verax.Start(settings, "bench", slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return running.Wait(ctx)
}

// The echo server and the driver parse as little as they can. Whatever they cost is
// added to both sides of a ratio, and would flatter it.

var echoTools = 500

// between gives what follows the first key in message, up to one of the ending bytes.
func between(message []byte, key, endings string) []byte {
	_, rest, _ := bytes.Cut(message, []byte(key))
	if end := bytes.IndexAny(rest, endings); end >= 0 {
		return rest[:end]
	}
	return nil
}

// echo appends the answer to a request, and nothing for a notification.
func echo(to, request []byte) []byte {
	head := request[:min(len(request), 96)]
	id := between(head, `"id":`, ",}")
	if id == nil {
		return to
	}
	to = append(append(to, `{"jsonrpc":"2.0","id":`...), id...)
	switch string(between(head, `"method":"`, `"`)) {
	case "tools/call":
		_, text, _ := bytes.Cut(request, []byte(`"text":`))
		text = text[:bytes.LastIndexByte(text, '"')+1]
		if result := largeResults[string(between(text[:min(len(text), 16)], `"`, `"`))]; result != nil {
			return append(append(append(to, `,"result":`...), result()...), '}')
		}
		return append(append(append(to, `,"result":{"content":[{"type":"text","text":`...), text...), `}]}}`...)
	case "initialize":
		return append(to, `,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}}`...)
	case "tools/list":
		to = append(to, `,"result":{"tools":[`...)
		for i := range echoTools {
			to = fmt.Appendf(to, `{"name":"echo%d","inputSchema":{"type":"object","properties":{"text":{"type":"string"}}}},`, i)
		}
		return append(to[:len(to)-1], `]}}`...)
	}
	return append(to, `,"error":{"code":-32601,"message":"no such method"}}`...)
}

func echoLines(in io.Reader, out io.Writer) error {
	requests, answers := bufio.NewReaderSize(in, 1<<20), bufio.NewWriter(out)
	for {
		request, err := requests.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if answer := echo(answers.AvailableBuffer(), request); len(answer) > 0 {
			_, _ = answers.Write(append(answer, '\n')) // Flush reports it
		}
		if requests.Buffered() == 0 {
			if err := answers.Flush(); err != nil {
				return err
			}
		}
	}
}

func serveEcho(listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			w := newWire(conn)
			for answer := []byte(nil); ; {
				_, request, err := w.read()
				if err != nil {
					return
				}
				status := "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
				if answer = echo(answer[:0], request); len(answer) == 0 {
					status = "HTTP/1.1 202 Accepted\r\n"
				}
				if w.write(status, answer) != nil {
					return
				}
			}
		}()
	}
}

// A wire carries HTTP/1.1 messages that state their length.
type wire struct {
	conn    net.Conn
	reader  *bufio.Reader
	in, out []byte
}

func newWire(conn net.Conn) *wire { return &wire{conn: conn, reader: bufio.NewReader(conn)} }

func (w *wire) write(head string, body []byte) error {
	w.out = strconv.AppendInt(append(append(w.out[:0], head...), "Content-Length: "...), int64(len(body)), 10)
	w.out = append(append(w.out, "\r\n\r\n"...), body...)
	_, err := w.conn.Write(w.out)
	return err
}

// read gives a message's body until the next read, and whether it is a 200.
func (w *wire) read() (ok bool, body []byte, err error) {
	size := 0
	for {
		line, err := w.reader.ReadSlice('\n')
		if err != nil {
			return false, nil, err
		}
		if len(line) <= len("\r\n") {
			break
		}
		ok = ok || bytes.HasPrefix(line, []byte("HTTP/1.1 200"))
		if digits, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
			size, _ = strconv.Atoi(string(bytes.TrimSpace(digits))) // a wrong length gives a wrong answer
		}
	}
	if cap(w.in) < size {
		w.in = make([]byte, size)
	}
	_, err = io.ReadFull(w.reader, w.in[:size])
	return ok, w.in[:size], err
}
