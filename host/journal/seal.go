package journal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sinkhost/sinkhost/abi"
)

// Sealed secrets are a version byte, a salt, and AES-GCM under a key that is not in the database.
const (
	sealVersion = 1
	saltSize    = 16
	// sealRounds slows the guessing of a shared journal's password from a copy of the journal.
	sealRounds = 100_000
	keyName    = "secrets.key"
)

// passphrase is the password of a shared journal, which all its hosts have; otherwise it is random, and
// in a file beside the journal.
func (j *Journal) passphrase() (string, error) {
	if j.dialect.shared {
		return j.dialect.password, nil
	}
	j.sealing.Lock()
	defer j.sealing.Unlock()
	path := filepath.Join(j.dir, keyName)
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key = []byte(rand.Text())
		err = writeDurably(path, key)
	}
	return string(key), err
}

func (j *Journal) cipher(salt []byte) (cipher.AEAD, error) {
	passphrase, err := j.passphrase()
	if err != nil {
		return nil, err
	}
	key, err := pbkdf2.Key(sha256.New, passphrase, salt, sealRounds, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (j *Journal) seal(secrets []byte, owner string) ([]byte, error) {
	if j.dialect.shared && j.dialect.password == "" {
		j.log.Warn("--state has no password, so whoever can read the journal can read this pipeline's secrets; name them as ${secret:NAME}", "pipeline", owner)
	}
	head := make([]byte, 1+saltSize)
	head[0] = sealVersion
	_, _ = rand.Read(head[1:])
	aead, err := j.cipher(head[1:])
	if err != nil {
		return nil, err
	}
	return aead.Seal(head, nil, secrets, []byte(owner)), nil
}

func (j *Journal) unseal(sealed []byte, owner string) ([]byte, error) {
	if len(sealed) > 1+saltSize && sealed[0] == sealVersion {
		aead, err := j.cipher(sealed[1 : 1+saltSize])
		if err != nil {
			return nil, err
		}
		if secrets, err := aead.Open(nil, nil, sealed[1+saltSize:], []byte(owner)); err == nil {
			return secrets, nil
		}
	}
	return nil, abi.Errorf(abi.InvalidConfig, "this host cannot read the pipeline's secrets, which were sealed with another %s or another password of --state; apply the pipeline again", keyName)
}
