// Writer stamps one block of a file on a shared file system, twenty times a second, and reports each
// write in a datagram: its own stamp, and the stamp that it replaced. Any other writer shows there.
//
// usage: writer FILE ADDRESS
package main

import (
	"bytes"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const blockSize = 4096

func main() { log.Fatal(write(os.Args[1], os.Args[2])) }

func write(path, address string) error {
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_DIRECT|unix.O_DSYNC, 0)
	if err != nil {
		return err
	}
	reports, err := net.Dial("udp", address)
	if err != nil {
		return err
	}
	block, err := unix.Mmap(-1, 0, blockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE) // it is aligned
	if err != nil {
		return err
	}
	node, _ := os.Hostname()
	run := time.Now().UnixNano()
	for count := 1; ; count++ {
		time.Sleep(50 * time.Millisecond)
		if _, err := file.ReadAt(block, 0); err != nil {
			log.Print(err)
			continue
		}
		replaced, stamp := string(bytes.TrimRight(block, "\x00")), fmt.Sprintln(node, run, count)
		clear(block)
		copy(block, stamp)
		// A writer that has been cut off from its disk keeps trying, as a service would.
		if _, err := file.WriteAt(block, 0); err != nil {
			log.Print(err)
			continue
		}
		_, _ = fmt.Fprint(reports, stamp, replaced)
	}
}
