//go:build long

package clients

import (
	"context"
	database "database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/gomodule/redigo/redis"
	amqp "github.com/rabbitmq/amqp091-go"

	"systole/integration/lab"
	"systole/integration/recipe"
	"systole/internal/testenv"
)

const (
	planePassword = "a-password-for-this-test"
	// replyTimeout is how long a client waits for its server, before it connects anew.
	replyTimeout = 2 * time.Second
)

// store is one connection to a service of the control plane.
type store interface {
	// write returns nil only if the service has acknowledged the item.
	write(item string) error
	// items returns all that the service holds.
	items() ([]string, error)
	Close() error
}

// recorder is a client that writes numbers to a service over one connection, and notes those that were acknowledged.
type recorder struct {
	*recipe.Client
	t       *testing.T
	service string
	open    func() (store, error)

	busy         sync.Mutex
	connection   store
	acknowledged []string
}

func startRecorder(t *testing.T, service string, open func() (store, error)) *recorder {
	r := &recorder{t: t, service: service, open: open}
	r.Client = recipe.StartClient(t, r.write)
	return r
}

// write takes only every fifth turn, since three services on three nodes share the processors.
func (r *recorder) write(_ context.Context, number int) error {
	if number%5 != 0 || !r.busy.TryLock() {
		return errors.New("this turn is left out")
	}
	defer r.busy.Unlock()
	if r.connection == nil {
		opened, err := r.open()
		if err != nil {
			return err
		}
		r.connection = opened
	}
	if err := r.connection.write(strconv.Itoa(number)); err != nil {
		err, r.connection = errors.Join(err, r.connection.Close()), nil
		return err
	}
	r.acknowledged = append(r.acknowledged, strconv.Itoa(number))
	return nil
}

// checkNothingIsLost stops the recorder, and reads its service.
func (r *recorder) checkNothingIsLost() {
	r.t.Helper()
	r.Stop()
	connection, err := r.open()
	testenv.Must(r.t, err)
	defer connection.Close()
	stored, err := connection.items()
	testenv.Must(r.t, err)
	r.t.Logf("%s: %d writes were acknowledged", r.service, len(r.acknowledged))
	if lost := slices.DeleteFunc(r.acknowledged, func(item string) bool { return slices.Contains(stored, item) }); len(lost) > 0 {
		r.t.Errorf("%s acknowledged and lost: %v", r.service, lost)
	}
}

// dialService connects to a port of the service's address.
func dialService(from *lab.Node, port int) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	return from.Dial(ctx, "tcp", net.JoinHostPort(lab.ServiceAddress, strconv.Itoa(port)))
}

type galeraStore struct{ *database.DB }

func openGalera(from *lab.Node) (store, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName, config.Logger = "shop", planePassword, "shop", &mysql.NopLogger{}
	config.ReadTimeout, config.InterpolateParams = replyTimeout, true
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return dialService(from, 3306) }
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return galeraStore{database.OpenDB(connector)}, nil
}

func (s galeraStore) write(item string) error {
	_, err := s.Exec("insert into orders values (?)", item)
	return err
}

func (s galeraStore) items() ([]string, error) {
	var all string
	err := s.QueryRow("select group_concat(id) from orders").Scan(&all)
	return strings.Split(all, ","), err
}

type redisStore struct{ redis.Conn }

func openRedis(from *lab.Node) (store, error) {
	conn, err := redis.Dial("", "", redis.DialPassword(planePassword), redis.DialReadTimeout(replyTimeout),
		redis.DialNetDial(func(string, string) (net.Conn, error) { return dialService(from, 6379) }))
	return redisStore{conn}, err
}

// write follows the manual: any replica may be promoted, so each that is connected must have the item.
func (s redisStore) write(item string) error {
	if _, err := s.Do("SADD", "orders", item); err != nil {
		return err
	}
	info, err := redis.String(s.Do("INFO", "replication"))
	if err != nil {
		return err
	}
	replicas := max(1, strings.Count(info, ",state="))
	reached, err := redis.Int(s.Do("WAIT", replicas, 500))
	if err == nil && reached < replicas {
		err = fmt.Errorf("%d of %d replicas have the write", reached, replicas)
	}
	return err
}

func (s redisStore) items() ([]string, error) { return redis.Strings(s.Do("SMEMBERS", "orders")) }

type rabbitStore struct {
	net.Conn
	channel *amqp.Channel
}

func openRabbit(from *lab.Node) (store, error) {
	conn, err := dialService(from, 5672)
	if err != nil {
		return nil, err
	}
	s := &rabbitStore{Conn: conn}
	if err := s.promptly(s.open); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// promptly breaks the connection if an exchange takes too long, since the library's calls have no timeouts.
func (s *rabbitStore) promptly(exchange func() error) error {
	defer time.AfterFunc(replyTimeout, func() { _ = s.Close() }).Stop()
	return exchange()
}

func (s *rabbitStore) open() error {
	login := &amqp.PlainAuth{Username: "admin", Password: planePassword}
	connection, err := amqp.Open(s.Conn, amqp.Config{Vhost: "/", SASL: []amqp.Authentication{login}})
	if err != nil {
		return err
	}
	if s.channel, err = connection.Channel(); err != nil {
		return err
	}
	if _, err := s.channel.QueueDeclare("orders", true, false, false, false, amqp.Table{"x-queue-type": "quorum"}); err != nil {
		return err
	}
	return s.channel.Confirm(false)
}

func (s *rabbitStore) write(item string) error {
	return s.promptly(func() error {
		confirmation, err := s.channel.PublishWithDeferredConfirm("", "orders", false, false,
			amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(item)})
		if err == nil && !confirmation.Wait() {
			err = errors.New("the message was not confirmed")
		}
		return err
	})
}

// items empties the queue.
func (s *rabbitStore) items() (items []string, err error) {
	const last = "the end"
	if err := s.write(last); err != nil {
		return nil, err
	}
	deliveries, err := s.channel.Consume("orders", "", true, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	for delivery := range deliveries {
		if string(delivery.Body) == last {
			return items, nil
		}
		items = append(items, string(delivery.Body))
	}
	return nil, errors.New("the queue ended before its last message")
}
