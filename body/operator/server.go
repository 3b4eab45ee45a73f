package operator

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"verax/checkpoint/socket"
	"verax/ledger/record"
	"verax/watcher/pause"
)

// How an operator on the control socket was known.
const (
	ViaCLI    = "cli"
	ViaScript = "cli-script"
)

const maxRequestBytes = 1 << 20

// A connection carries one request and one reply, each a line of JSON.
type request struct {
	Method     string         `json:"method"`
	FromScript bool           `json:"fromScript"`
	Input      jsontext.Value `json:"input"`
}

type reply struct {
	Output jsontext.Value `json:"output,omitzero"`
	// Error has the lines of the message.
	Error []string `json:"error,omitzero"`
}

// A Method is an action of the Service as the control socket carries it.
type Method[In, Out any] struct {
	name     string
	patience time.Duration
	action   func(*Service, context.Context, record.Actor, In) (Out, error)
}

func method[In, Out any](name string, patience time.Duration, action func(*Service, context.Context, record.Actor, In) (Out, error)) Method[In, Out] {
	return Method[In, Out]{name, patience, action}
}

// served is a Method of any types.
type served interface {
	is(name string) bool
	serve(ctx context.Context, s *Service, by record.Actor, input jsontext.Value) (jsontext.Value, error)
}

func (m Method[In, Out]) is(name string) bool { return m.name == name }

func (m Method[In, Out]) serve(ctx context.Context, s *Service, by record.Actor, input jsontext.Value) (jsontext.Value, error) {
	var in In
	if err := json.Unmarshal(input, &in, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("the body cannot read this %s request; it may be of another version", m.name)
	}
	out, err := m.action(s, ctx, by, in)
	if err != nil {
		return nil, err
	}
	return json.Marshal(out)
}

// Serve answers on the control socket until ctx ends, and returns when no action is running.
func (s *Service) Serve(ctx context.Context, listener *socket.Listener) {
	listener.Serve(ctx, func(conn net.Conn, peer socket.Peer) {
		output, err := s.answer(ctx, conn, peer)
		answer := reply{Output: output}
		if err != nil {
			answer = reply{Error: strings.Split(strings.ToValidUTF8(err.Error(), "\ufffd"), "\n")}
		}
		_ = conn.SetWriteDeadline(time.Now().Add(usual))
		_ = json.MarshalEncode(jsontext.NewEncoder(conn), answer) // the client reports a reply that it misses
	})
}

func (s *Service) answer(ctx context.Context, conn net.Conn, peer socket.Peer) (jsontext.Value, error) {
	_ = conn.SetReadDeadline(time.Now().Add(usual))
	line, err := bufio.NewReader(io.LimitReader(conn, maxRequestBytes)).ReadBytes('\n')
	var r request
	if err != nil || json.Unmarshal(line, &r) != nil {
		return nil, fmt.Errorf("a request is one line of JSON, of at most %d bytes", maxRequestBytes)
	}
	at := slices.IndexFunc(methods, func(m served) bool { return m.is(r.Method) })
	if at < 0 {
		return nil, fmt.Errorf("the body does not know %q; restart it if it is older than this command", r.Method)
	}
	// What still waits its turn when the operator gives up is not done later.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = conn.SetReadDeadline(time.Time{})
	go func() {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
	}()
	return methods[at].serve(ctx, s, actor(peer, r.FromScript), r.Input)
}

func actor(peer socket.Peer, fromScript bool) record.Actor {
	by := record.Actor{By: pause.Account(peer.UID), Via: ViaCLI}
	if peer.LoginUID != "" {
		by.By += ", logged in as " + pause.Account(peer.LoginUID)
	}
	if fromScript {
		by.Via = ViaScript
	}
	return by
}
