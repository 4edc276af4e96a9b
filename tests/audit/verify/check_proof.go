// Checks a checkpoint and a proof with Go's sumdb/note and sumdb/tlog, which share no code with attestmem.
//
//	check_proof KEY.vkey CHECKPOINT
//	check_proof KEY.vkey PROOF LEAF
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func read(path string) string {
	return string(must(os.ReadFile(path)))
}

// openCheckpoint gives the tree that a signed C2SP checkpoint states: origin, size and root, a line each.
func openCheckpoint(signed string, key note.Verifier) tlog.Tree {
	lines := strings.Split(must(note.Open([]byte(signed), note.VerifierList(key))).Text, "\n")
	if len(lines) != 4 {
		check(errors.New("not a checkpoint"))
	}
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

func main() {
	key := must(note.NewVerifier(strings.TrimSpace(read(os.Args[1]))))
	if len(os.Args) == 3 {
		fmt.Println("size", openCheckpoint(read(os.Args[2]), key).N)
		return
	}
	head, signed, _ := strings.Cut(read(os.Args[2]), "\n\n")
	lines := strings.Split(head, "\n")
	if len(lines) < 2 || lines[0] != "c2sp.org/tlog-proof@v1" {
		check(errors.New("not a tlog-proof"))
	}
	index := must(strconv.ParseInt(strings.TrimPrefix(lines[1], "index "), 10, 64))
	var proof tlog.RecordProof
	for _, line := range lines[2:] {
		proof = append(proof, must(tlog.ParseHash(line)))
	}
	tree := openCheckpoint(signed, key)
	check(tlog.CheckRecord(proof, tree.N, tree.Hash, index, tlog.RecordHash([]byte(read(os.Args[3])))))
	fmt.Println("index", index)
}
