package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/rig"
)

var screenshots = flag.String("screenshots", "", "keep a picture of each page in this `folder`, after charts have had time to fill")

var chromium = daemon.Shared[*browser]{Launch: launch}

type browser struct {
	ctx  context.Context
	stop func()
}

func launch() (*browser, error) {
	home, err := daemon.Installed("chromium", "chromium")
	if err != nil {
		return nil, err
	}
	process, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(filepath.Join(home, "chromium")), chromedp.Env(daemon.Environ(home)...), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, _ := chromedp.NewContext(process)
	b := &browser{ctx, stop}
	if err := chromedp.Do(ctx); err != nil {
		stop()
		return nil, err
	}
	return b, nil
}

func (b *browser) Close() error {
	b.stop()
	return nil
}

// tab fails its test if a script throws, the page's policy is broken, or anything but the host is asked.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
}

func open(t *testing.T, h *rig.Host) tab {
	ctx, closeTab := chromedp.NewContext(chromium.Get(t).ctx)
	b := tab{t, ctx, "http://" + h.Admin + "/"}
	var watching sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		watching.Wait()
	})
	watch(&watching, chromedp.Events(ctx, runtime.ExceptionThrown), func(e runtime.EventExceptionThrown) {
		t.Errorf("the page throws %s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception)
	})
	watch(&watching, chromedp.Events(ctx, log.EntryAdded), func(e log.EventEntryAdded) {
		if e.Entry.Level == "error" && e.Entry.Source != "network" {
			t.Errorf("the browser says: %s", e.Entry.Text)
		}
	})
	watch(&watching, chromedp.Events(ctx, network.RequestWillBeSent), func(e network.EventRequestWillBeSent) {
		if !strings.HasPrefix(e.Request.URL, b.base) {
			t.Errorf("the page asks for %s", e.Request.URL)
		}
	})
	watch(&watching, chromedp.Events(ctx, page.JavascriptDialogOpening), func(e page.EventJavascriptDialogOpening) {
		if e.Type != "confirm" {
			t.Errorf("the page opens the dialog %q", e.Message)
		}
		_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
	})
	b.do(chromedp.EmulateViewport(1280, 720), chromedp.Navigate(b.base))
	return b
}

func watch[E any](watching *sync.WaitGroup, events func(func(E, error) bool), see func(E)) {
	watching.Go(func() {
		for event, err := range events {
			if err != nil {
				return
			}
			see(event)
		}
	})
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b tab) value(script string, args ...any) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(script, args...)+")"))
	must(b.t, err)
	return text
}

// text returns what an element shows, with one space for any gap.
func (b tab) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.value(`document.querySelector(%q)?.innerText ?? ""`, selector)), " ")
}

func card(title string) string { return fmt.Sprintf("section[aria-label=%q]", title) }

func (b tab) until(selector string, done func(text string) bool) (text string) {
	b.t.Helper()
	fine := !b.t.Failed()
	defer func() {
		if fine && b.t.Failed() {
			b.t.Logf("%s shows %q, and the page %q", selector, text, b.text("body"))
		}
	}()
	rig.Eventually(b.t, "the page shows what it should", func() bool {
		time.Sleep(25 * time.Millisecond)
		text = b.text(selector)
		return done(text)
	})
	return text
}

func (b tab) shows(selector string, words ...string) string {
	b.t.Helper()
	return b.until(selector, func(text string) bool {
		for _, word := range words {
			if !strings.Contains(text, word) {
				return false
			}
		}
		return true
	})
}

// focused returns the name by which a screen reader calls the element that has the focus.
func (b tab) focused() string {
	b.t.Helper()
	return b.value(`(e => e.ariaLabel ?? (e.labels?.[0] ?? e).textContent.trim().slice(0, 200))(document.activeElement)`)
}

// reach presses Tab until the element of that name has the focus. No test uses the mouse.
func (b tab) reach(name string) {
	b.t.Helper()
	rig.Eventually(b.t, "Tab reaches "+name, func() bool {
		b.do(chromedp.KeyEvent(kb.Tab))
		return b.focused() == name
	})
}

func (b tab) press(name string) {
	b.t.Helper()
	b.reach(name)
	b.do(chromedp.KeyEvent(kb.Enter))
}

// follow presses a link, and waits for the page with that heading.
func (b tab) follow(name string) {
	b.t.Helper()
	b.press(name)
	b.until("h1", func(text string) bool { return text == name })
}

func (b tab) signIn(token string) {
	b.t.Helper()
	b.shows("h1", "Sign in")
	b.do(chromedp.KeyEvent(token + kb.Enter))
}

func (b tab) picture(name string) {
	b.t.Helper()
	if *screenshots != "" {
		image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must(b.t, err)
		must(b.t, os.MkdirAll(*screenshots, 0o755))
		must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o644))
	}
}
