package watchtower

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"os/user"
	"time"

	"verax/checkpoint/socket"
)

const (
	// operatorPatience is enough to enrol a whole fleet.
	operatorPatience = 2 * time.Minute
	maxRequestBytes  = 64 << 20
)

// The control socket carries one Request and one envelope, as JSON.
type envelope struct {
	Reply Reply  `json:"reply"`
	Error string `json:"error,omitempty"`
}

// Do carries out an operator's request: in PostgreSQL if there is a dsn, else through the
// tower that serves the directory, else in the directory's store.
func (d Dir) Do(ctx context.Context, dsn string, request Request) (reply Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, operatorPatience)
	defer cancel()
	err = whileLocked(ctx, func() error {
		if dsn == "" {
			if reply, err = d.ask(ctx, request); !errors.Is(err, socket.ErrAbsent) {
				return err
			}
		}
		bodies, err := d.OpenStore(ctx, dsn)
		if err != nil {
			return err
		}
		by := "an unknown account"
		if account, err := user.Current(); err == nil {
			by = account.Username
		}
		reply, err = operator{bodies, by, dsn != "", nil}.do(ctx, request)
		return errors.Join(err, bodies.Close())
	})
	return reply, err
}

func (d Dir) ask(ctx context.Context, request Request) (Reply, error) {
	greeting, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	conn, err := socket.Dial(greeting, d.path(socketName))
	if err != nil {
		return Reply{}, fmt.Errorf("cannot reach the watchtower of %s: %w", d, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var answer envelope
	if err = json.MarshalWrite(conn, request); err == nil {
		err = json.UnmarshalRead(conn, &answer)
	}
	if err != nil {
		return Reply{}, fmt.Errorf("the watchtower gave no answer, and may or may not have acted: %w", err)
	} else if answer.Error != "" {
		return Reply{}, errors.New(answer.Error)
	}
	return answer.Reply, nil
}

func (t *Tower) answerOperator(ctx context.Context, conn net.Conn, peer socket.Peer) {
	ctx, cancel := context.WithTimeout(ctx, operatorPatience)
	defer cancel()
	_ = conn.SetDeadline(time.Now().Add(operatorPatience))
	by := peer.UID
	if account, err := user.LookupId(peer.UID); err == nil {
		by = account.Username
	}
	var request Request
	var answer envelope
	err := json.UnmarshalDecode(jsontext.NewDecoder(io.LimitReader(conn, maxRequestBytes)), &request, json.RejectUnknownMembers(true))
	if err == nil {
		answer.Reply, err = operator{t.store, by, true, t.early}.do(ctx, request)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	_ = json.MarshalWrite(conn, answer, jsontext.AllowInvalidUTF8(true))
}
