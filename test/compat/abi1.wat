;; A connector for ABI version 1, written in WebAssembly text, without an SDK, from abi/README.md.
;; It stands for the modules that people have built already, so THIS FILE NEVER CHANGES.
;;
;; It stores rows of (id int64, name varchar) exactly once, in a Parquet file for each stage: PATH/STAGE.staged, which
;; becomes PATH/STAGE.parquet when it is published. A row without an id is rejected. Each barrier also tells a peer
;; about its file. On the way it calls every import, and exits if an answer is not the one that the ABI promises.
;;
;; To build it, assemble it and append these lines, without their marks, as the section sinkhost.manifest:
;;
;;| {"name": "abi1", "version": "1.0.0", "abi": 1, "sink_types": ["append-only"], "guarantee": "exactly-once",
;;|  "staging": {"writes": 1, "reads": [1], "local": true},
;;|  "properties": [{"name": "path", "type": "folder", "required": true},
;;|                 {"name": "peer", "type": "address", "required": true},
;;|                 {"name": "ca", "type": "pem", "required": true},
;;|                 {"name": "outside", "description": "an absolute path that is not granted"}]}
(module
  (import "sinkhost" "reply" (func $reply (param i32 i32)))
  (import "sinkhost" "result" (func $result (param i32 i32) (result i32)))
  (import "sinkhost" "log" (func $log (param i32 i32 i32)))
  (import "sinkhost" "net_connect" (func $net_connect (param i32 i32) (result i32)))
  (import "sinkhost" "net_status" (func $net_status (param i32) (result i32)))
  (import "sinkhost" "start_tls" (func $start_tls (param i32 i32 i32) (result i32)))
  (import "sinkhost" "encoder_open" (func $encoder_open (param i32 i32) (result i32)))
  (import "sinkhost" "encoder_write" (func $encoder_write (param i32 i32 i32 i32 i32) (result i32)))
  (import "sinkhost" "encoder_check" (func $encoder_check (param i32 i32 i32 i32 i32) (result i32)))
  (import "sinkhost" "encoder_finish" (func $encoder_finish (param i32 i32 i32) (result i32)))
  (import "sinkhost" "encoder_size" (func $encoder_size (param i32) (result i64)))
  (import "sinkhost" "encoder_read" (func $encoder_read (param i32 i32 i32) (result i32)))
  (import "sinkhost" "encoder_close" (func $encoder_close (param i32) (result i32)))
  (import "sinkhost" "decoder_open" (func $decoder_open (param i32 i32) (result i32)))
  (import "sinkhost" "decoder_next" (func $decoder_next (param i32) (result i32)))
  (import "sinkhost" "decoder_feed" (func $decoder_feed (param i32 i32 i32) (result i32)))
  (import "sinkhost" "decoder_close" (func $decoder_close (param i32) (result i32)))
  (import "sinkhost" "hash" (func $hash (param i32 i32 i32 i32 i32 i32) (result i32)))
  (import "sinkhost" "compress" (func $compress (param i32 i32 i32 i32 i32) (result i32)))
  (import "sinkhost" "reject_row" (func $reject_row (param i32 i32 i32 i32 i32) (result i32)))

  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "clock_res_get" (func $clock_res_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "clock_time_get" (func $clock_time_get (param i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_advise" (func $fd_advise (param i32 i64 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_allocate" (func $fd_allocate (param i32 i64 i64) (result i32)))
  (import "wasi_snapshot_preview1" "fd_close" (func $fd_close (param i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_datasync" (func $fd_datasync (param i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_fdstat_get" (func $fd_fdstat_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_fdstat_set_flags" (func $fd_fdstat_set_flags (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_fdstat_set_rights" (func $fd_fdstat_set_rights (param i32 i64 i64) (result i32)))
  (import "wasi_snapshot_preview1" "fd_filestat_get" (func $fd_filestat_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_filestat_set_size" (func $fd_filestat_set_size (param i32 i64) (result i32)))
  (import "wasi_snapshot_preview1" "fd_filestat_set_times" (func $fd_filestat_set_times (param i32 i64 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_pread" (func $fd_pread (param i32 i32 i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_prestat_get" (func $fd_prestat_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_prestat_dir_name" (func $fd_prestat_dir_name (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_pwrite" (func $fd_pwrite (param i32 i32 i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_readdir" (func $fd_readdir (param i32 i32 i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_renumber" (func $fd_renumber (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_seek" (func $fd_seek (param i32 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_sync" (func $fd_sync (param i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_tell" (func $fd_tell (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_create_directory" (func $path_create_directory (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_filestat_get" (func $path_filestat_get (param i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_filestat_set_times" (func $path_filestat_set_times (param i32 i32 i32 i32 i64 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_link" (func $path_link (param i32 i32 i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open" (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_readlink" (func $path_readlink (param i32 i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_remove_directory" (func $path_remove_directory (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_rename" (func $path_rename (param i32 i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_symlink" (func $path_symlink (param i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_unlink_file" (func $path_unlink_file (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))
  (import "wasi_snapshot_preview1" "proc_raise" (func $proc_raise (param i32) (result i32)))
  (import "wasi_snapshot_preview1" "random_get" (func $random_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "sched_yield" (func $sched_yield (result i32)))
  (import "wasi_snapshot_preview1" "sock_accept" (func $sock_accept (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "sock_recv" (func $sock_recv (param i32 i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "sock_send" (func $sock_send (param i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "sock_shutdown" (func $sock_shutdown (param i32 i32) (result i32)))

  ;; ---- Memory
  ;;
  ;;       0  zeros, so that the pointer 0 reads as an absent value
  ;;      16  an iovec;  32  the stage id, as JSON;  128  a subscription;  256  $out;  512  $buf
  ;;    1024  texts, each ended by a zero
  ;;   65536  the properties, as JSON
  ;;  262144  the call's input, and after it what the call allocates

  (memory (export "memory") 4)
  (global $out i32 (i32.const 256))          ;; where WASI puts its answers
  (global $buf i32 (i32.const 512))          ;; 512 bytes for short reads
  (global $stage i32 (i32.const 32))
  (global $properties i32 (i32.const 65536))
  (global $heap (mut i32) (i32.const 0))     ;; the end of the input's room
  (global $top (mut i32) (i32.const 0))      ;; the end of what is allocated
  (global $started (mut i32) (i32.const 0))
  (global $file (mut i32) (i32.const 0))     ;; of the open epoch
  (global $encoder (mut i32) (i32.const 0))  ;; likewise
  (global $rows (mut i32) (i32.const 0))     ;; likewise

  (func $take (param $n i32) (result i32)
    (global.get $top)
    (global.set $top (i32.add (global.get $top) (local.get $n)))
    (if (i32.gt_u (global.get $top) (i32.shl (memory.size) (i32.const 16)))
      (then (call $must (i32.ne (memory.grow (i32.add (i32.shr_u (local.get $n) (i32.const 16)) (i32.const 1)))
        (i32.const -1))))))

  ;; Like $take, at a multiple of 8.
  (func $alloc (param $n i32) (result i32)
    (drop (call $take (i32.and (i32.sub (i32.const 0) (global.get $top)) (i32.const 7))))
    (call $take (local.get $n)))

  (func $copy (param $p i32) (param $n i32)
    (memory.copy (call $take (local.get $n)) (local.get $p) (local.get $n)))

  ;; ---- Checks

  (global $t.wrong i32 (i32.const 1024))         (data (i32.const 1024) "abi1: the host answered #, not #\n")

  (func $is (param $got i32) (param $want i32)
    (if (i32.ne (local.get $got) (local.get $want)) (then
      (drop (call $fd_write (i32.const 2) (call $iovec (call $format (global.get $t.wrong) (local.get $got) (local.get $want)))
        (global.get $out)))
      (call $proc_exit (i32.const 1)))))

  (func $ok (param $errno i32) (call $is (local.get $errno) (i32.const 0)))
  (func $must (param $true i32) (call $is (i32.eqz (local.get $true)) (i32.const 0)))

  ;; Checks a call that answers with a number in $out.
  (func $gives (param $errno i32) (param $want i32)
    (call $ok (local.get $errno))
    (call $is (i32.load (global.get $out)) (local.get $want))
    (i32.store (global.get $out) (i32.const -1)))

  ;; Passes on a handle or a length, which must not be -1.
  (func $good (param $n i32) (result i32)
    (call $must (i32.ge_s (local.get $n) (i32.const 0)))
    (local.get $n))

  ;; ---- JSON. A value is known by the address of its first byte, and is 0 if absent.

  (func $gap (param $c i32) (result i32)  ;; white space, a comma or a colon
    (i32.or (i32.le_u (local.get $c) (i32.const 32)) (i32.or (i32.eq (local.get $c) (i32.const 44))
      (i32.eq (local.get $c) (i32.const 58)))))

  (func $closes (param $c i32) (result i32)  ;; ] or }
    (i32.eq (i32.or (local.get $c) (i32.const 32)) (i32.const 125)))

  (func $end (param $p i32) (result i32) (local $c i32) (local $depth i32)
    (loop $more
      (local.set $c (i32.load8_u (local.get $p)))
      (local.set $p (i32.add (local.get $p) (i32.const 1)))
      (local.set $depth (i32.sub (i32.add (local.get $depth) (i32.eq (i32.or (local.get $c) (i32.const 32)) (i32.const 123)))
        (call $closes (local.get $c))))
      (if (i32.eq (local.get $c) (i32.const 34)) (then (loop $string
        (local.set $c (i32.load8_u (local.get $p)))
        (local.set $p (i32.add (local.get $p) (select (i32.const 2) (i32.const 1) (i32.eq (local.get $c) (i32.const 92)))))
        (br_if $string (i32.ne (local.get $c) (i32.const 34))))))
      (br_if $more (local.get $depth))
      (local.set $c (i32.load8_u (local.get $p)))
      (br_if $more (i32.eqz (i32.or (call $gap (local.get $c)) (call $closes (local.get $c))))))
    (local.get $p))

  (func $from (param $p i32) (result i32)
    (loop $more (if (call $gap (i32.load8_u (local.get $p))) (then (local.set $p (i32.add (local.get $p) (i32.const 1)))
      (br $more))))
    (select (i32.const 0) (local.get $p) (call $closes (i32.load8_u (local.get $p)))))

  ;; These two walk an array, or the keys and values of an object.
  (func $first (param $p i32) (result i32)
    (if (result i32) (local.get $p) (then (call $from (i32.add (local.get $p) (i32.const 1)))) (else (i32.const 0))))
  (func $next (param $p i32) (result i32)
    (call $from (call $end (local.get $p))))

  ;; Whether the value is a string that equals the text.
  (func $equals (param $p i32) (param $text i32) (result i32)
    (loop $more
      (local.set $p (i32.add (local.get $p) (i32.const 1)))
      (if (i32.eqz (i32.load8_u (local.get $text))) (then (return (i32.eq (i32.load8_u (local.get $p)) (i32.const 34)))))
      (if (i32.eq (i32.load8_u (local.get $p)) (i32.load8_u (local.get $text)))
        (then (local.set $text (i32.add (local.get $text) (i32.const 1))) (br $more))))
    (i32.const 0))

  (func $get (param $p i32) (param $key i32) (result i32)
    (local.set $p (call $first (local.get $p)))
    (loop $more (if (local.get $p) (then
      (if (call $equals (local.get $p) (local.get $key)) (then (return (call $next (local.get $p)))))
      (local.set $p (call $next (call $next (local.get $p))))
      (br $more))))
    (i32.const 0))

  (func $number (param $p i32) (result i32) (local $n i32) (local $digit i32)
    (loop $more
      (local.set $digit (i32.sub (i32.load8_u (local.get $p)) (i32.const 48)))
      (if (i32.lt_u (local.get $digit) (i32.const 10)) (then
        (local.set $n (i32.add (i32.mul (local.get $n) (i32.const 10)) (local.get $digit)))
        (local.set $p (i32.add (local.get $p) (i32.const 1)))
        (br $more))))
    (local.get $n))

  (func $digits (param $n i32)
    (if (i32.ge_u (local.get $n) (i32.const 10)) (then (call $digits (i32.div_u (local.get $n) (i32.const 10)))))
    (i32.store8 (call $take (i32.const 1)) (i32.add (i32.rem_u (local.get $n) (i32.const 10)) (i32.const 48))))

  ;; Fills a text in with $a and then $b, and returns its address and length. ' stands for a double quote, # for a
  ;; number, % for a JSON value, and $ for a JSON string without its quotes. Escapes stay, so a path must have none.
  (func $format (param $text i32) (param $a i32) (param $b i32) (result i32 i32) (local $start i32) (local $c i32)
    (local.set $start (global.get $top))
    (loop $more (if (local.tee $c (i32.load8_u (local.get $text))) (then
      (local.set $text (i32.add (local.get $text) (i32.const 1)))
      (if (i32.gt_u (i32.sub (local.get $c) (i32.const 35)) (i32.const 2)) (then
        (i32.store8 (call $take (i32.const 1)) (select (i32.const 34) (local.get $c) (i32.eq (local.get $c) (i32.const 39))))
        (br $more)))
      (if (i32.eq (local.get $c) (i32.const 35)) (then (call $digits (local.get $a))))
      (if (i32.eq (local.get $c) (i32.const 36)) (then (call $copy (i32.add (local.get $a) (i32.const 1))
        (i32.sub (i32.sub (call $end (local.get $a)) (local.get $a)) (i32.const 2)))))
      (if (i32.eq (local.get $c) (i32.const 37)) (then (call $copy (local.get $a)
        (i32.sub (call $end (local.get $a)) (local.get $a)))))
      (local.set $a (local.get $b))
      (br $more))))
    (local.get $start) (i32.sub (global.get $top) (local.get $start)))

  (func $text (param $text i32) (result i32 i32)
    (call $format (local.get $text) (i32.const 0) (i32.const 0)))

  ;; Fetches the result, to a multiple of 8.
  (func $fetch (result i32 i32) (local $p i32) (local $n i32)
    (local.set $p (call $alloc (local.tee $n (call $result (global.get $buf) (i32.const 0)))))
    (call $is (call $result (local.get $p) (local.get $n)) (local.get $n))
    (local.get $p) (local.get $n))

  (func $fetched (result i32) (call $fetch) (drop))

  ;; Replies with an Error, and returns the status for it.
  (func $fail (param $p i32) (param $n i32) (result i32)
    (call $reply (local.get $p) (local.get $n))
    (i32.const 1))

  ;; ---- Files

  (global $k.path i32 (i32.const 1064))          (data (i32.const 1064) "path")
  (global $t.folder i32 (i32.const 1072))        (data (i32.const 1072) "$")
  (global $t.staged i32 (i32.const 1080))        (data (i32.const 1080) "$/$.staged")
  (global $t.published i32 (i32.const 1096))     (data (i32.const 1096) "$/$.parquet")
  (global $t.scratch i32 (i32.const 1112))       (data (i32.const 1112) "$/$.scratch")
  (global $t.a i32 (i32.const 1128))             (data (i32.const 1128) "$/$.scratch/a")
  (global $t.b i32 (i32.const 1144))             (data (i32.const 1144) "$/$.scratch/b")

  (func $iovec (param $p i32) (param $n i32) (result i32 i32)
    (i32.store (i32.const 16) (local.get $p))
    (i32.store (i32.const 20) (local.get $n))
    (i32.const 16) (i32.const 1))

  ;; Makes an absolute path relative to descriptor 3.
  (func $relative (param $p i32) (param $n i32) (result i32 i32)
    (i32.add (local.get $p) (i32.const 1)) (i32.sub (local.get $n) (i32.const 1)))

  (func $path (param $text i32) (param $id i32) (result i32 i32)
    (call $relative (call $format (local.get $text) (call $get (global.get $properties) (global.get $k.path)) (local.get $id))))

  (func $stat (param $text i32) (param $id i32) (result i32)
    (call $path_filestat_get (i32.const 3) (i32.const 0) (call $path (local.get $text) (local.get $id)) (global.get $out)))

  ;; Flags: 1 creates, 2 wants a folder, 4 wants the file to be new. Rights: 2 reads, 64 writes.
  (func $open (param $text i32) (param $id i32) (param $flags i32) (param $rights i64) (result i32)
    (call $ok (call $path_open (i32.const 3) (i32.const 0) (call $path (local.get $text) (local.get $id)) (local.get $flags)
      (local.get $rights) (i64.const 0) (i32.const 0) (global.get $out)))
    (i32.load (global.get $out)))

  (func $size (param $fd i32) (result i32)
    (call $ok (call $fd_filestat_get (local.get $fd) (global.get $out)))
    (i32.load offset=32 (global.get $out)))

  (func $sync_and_close (param $fd i32)
    (call $ok (call $fd_sync (local.get $fd)))
    (call $ok (call $fd_close (local.get $fd))))

  (func $sync_folder
    (call $sync_and_close (call $open (global.get $t.folder) (i32.const 0) (i32.const 2) (i64.const 2))))

  (func $publish (param $id i32)
    (call $ok (call $path_rename (i32.const 3) (call $path (global.get $t.staged) (local.get $id)) (i32.const 3)
      (call $path (global.get $t.published) (local.get $id)))))

  (func $gone (param $errno i32)  ;; 44 is ENOENT
    (if (local.get $errno) (then (call $is (local.get $errno) (i32.const 44)))))

  (func $remove_scratch (param $id i32)
    (call $gone (call $path_unlink_file (i32.const 3) (call $path (global.get $t.a) (local.get $id))))
    (call $gone (call $path_unlink_file (i32.const 3) (call $path (global.get $t.b) (local.get $id))))
    (call $gone (call $path_remove_directory (i32.const 3) (call $path (global.get $t.scratch) (local.get $id)))))

  ;; Waits until a descriptor is readable (1) or writable (2), or for a millisecond on a clock (0).
  (func $wait (param $kind i32) (param $which i32)
    (i64.store (i32.const 128) (i64.const 77))
    (i32.store (i32.const 136) (local.get $kind))
    (i32.store (i32.const 144) (local.get $which))
    (i64.store (i32.const 152) (i64.const 1000000))
    (call $gives (call $poll_oneoff (i32.const 128) (global.get $buf) (i32.const 1) (global.get $out)) (i32.const 1))
    (call $is (i32.load (global.get $buf)) (i32.const 77))
    (call $ok (i32.load16_u offset=8 (global.get $buf)))
    (call $is (i32.load8_u offset=10 (global.get $buf)) (local.get $kind)))

  ;; ---- The rest of WASI, for which storing rows has no use

  (global $k.outside i32 (i32.const 1160))       (data (i32.const 1160) "outside")
  (global $t.abc i32 (i32.const 1168))           (data (i32.const 1168) "abcdef")

  (func $now (param $clock i32) (result i64)
    (call $ok (call $clock_res_get (local.get $clock) (global.get $out)))
    (call $must (i64.gt_s (i64.load (global.get $out)) (i64.const 0)))
    (call $ok (call $clock_time_get (local.get $clock) (i64.const 1) (global.get $out)))
    (i64.load (global.get $out)))

  (func $try_process (local $before i64) (local $outside i32)
    (call $gives (call $args_sizes_get (global.get $out) (global.get $buf)) (i32.const 0))
    (call $ok (call $args_get (global.get $out) (global.get $buf)))
    (call $gives (call $environ_sizes_get (global.get $out) (global.get $buf)) (i32.const 0))
    (call $ok (call $environ_get (global.get $out) (global.get $buf)))
    (call $ok (call $sched_yield))
    (call $must (i64.gt_u (call $now (i32.const 0)) (i64.const 1600000000000000000)))  ;; later than 2020
    (local.set $before (call $now (i32.const 1)))
    (call $wait (i32.const 0) (i32.const 1))
    (call $must (i64.ge_u (i64.sub (call $now (i32.const 1)) (local.get $before)) (i64.const 1000000)))
    (call $ok (call $random_get (global.get $buf) (i32.const 16)))
    (local.set $before (i64.load offset=8 (global.get $buf)))
    (call $ok (call $random_get (global.get $buf) (i32.const 16)))
    (call $must (i64.ne (i64.load offset=8 (global.get $buf)) (local.get $before)))
    (call $gives (call $fd_read (i32.const 0) (call $iovec (global.get $buf) (i32.const 8)) (global.get $out)) (i32.const 0))
    (call $ok (call $fd_prestat_get (i32.const 3) (global.get $out)))
    (call $is (i32.load offset=4 (global.get $out)) (i32.const 1))
    (call $ok (call $fd_prestat_dir_name (i32.const 3) (global.get $buf) (i32.const 1)))
    (call $is (i32.load8_u (global.get $buf)) (i32.const 47))
    (call $is (call $fd_prestat_get (i32.const 4) (global.get $out)) (i32.const 8))  ;; EBADF, at which a libc stops looking for more
    (if (local.tee $outside (call $get (global.get $properties) (global.get $k.outside))) (then
      (call $is (call $path_filestat_get (i32.const 3) (i32.const 0)
        (call $relative (call $format (global.get $t.folder) (local.get $outside) (i32.const 0))) (global.get $out))
        (i32.const 76)))))

  (func $try_files (local $fd i32)
    (call $ok (call $path_create_directory (i32.const 3) (call $path (global.get $t.scratch) (global.get $stage))))
    (local.set $fd (call $open (global.get $t.a) (global.get $stage) (i32.const 5) (i64.const 66)))
    (call $gives (call $fd_write (local.get $fd) (call $iovec (global.get $t.abc) (i32.const 6)) (global.get $out)) (i32.const 6))
    (call $gives (call $fd_pwrite (local.get $fd) (call $iovec (global.get $t.abc) (i32.const 2)) (i64.const 3)
      (global.get $out)) (i32.const 2))
    (call $gives (call $fd_tell (local.get $fd) (global.get $out)) (i32.const 6))
    (call $ok (call $fd_filestat_set_size (local.get $fd) (i64.const 5)))
    (call $gives (call $fd_seek (local.get $fd) (i64.const -4) (i32.const 2) (global.get $out)) (i32.const 1))
    (call $gives (call $fd_read (local.get $fd) (call $iovec (global.get $buf) (i32.const 8)) (global.get $out)) (i32.const 4))
    (call $is (i32.load (global.get $buf)) (i32.const 0x62616362))  ;; "bcab"
    (call $ok (call $fd_advise (local.get $fd) (i64.const 0) (i64.const 5) (i32.const 1)))
    (call $ok (call $fd_datasync (local.get $fd)))
    (call $ok (call $fd_fdstat_get (local.get $fd) (global.get $out)))
    (call $is (i32.load8_u (global.get $out)) (i32.const 4))  ;; a regular file
    (call $is (call $fd_fdstat_set_flags (local.get $fd) (i32.const 1)) (i32.const 58))  ;; ENOTSUP
    (call $ok (call $path_link (i32.const 3) (i32.const 0) (call $path (global.get $t.a) (global.get $stage)) (i32.const 3)
      (call $path (global.get $t.b) (global.get $stage))))
    (call $ok (call $stat (global.get $t.b) (global.get $stage)))
    (call $is (i32.load offset=32 (global.get $out)) (i32.const 5))
    ;; ENOSYS
    (call $is (call $proc_raise (i32.const 0)) (i32.const 52))
    (call $is (call $fd_allocate (local.get $fd) (i64.const 0) (i64.const 1)) (i32.const 52))
    (call $is (call $fd_fdstat_set_rights (local.get $fd) (i64.const 2) (i64.const 0)) (i32.const 52))
    (call $is (call $fd_filestat_set_times (local.get $fd) (i64.const 0) (i64.const 0) (i32.const 0)) (i32.const 52))
    (call $is (call $fd_renumber (local.get $fd) (local.get $fd)) (i32.const 52))
    (call $is (call $path_filestat_set_times (i32.const 3) (i32.const 0) (call $path (global.get $t.a) (global.get $stage))
      (i64.const 0) (i64.const 0) (i32.const 0)) (i32.const 52))
    (call $is (call $path_readlink (i32.const 3) (call $path (global.get $t.a) (global.get $stage)) (global.get $buf)
      (i32.const 8) (global.get $out)) (i32.const 52))
    (call $is (call $path_symlink (global.get $t.abc) (i32.const 1) (i32.const 3)
      (call $path (global.get $t.b) (global.get $stage))) (i32.const 52))
    (call $is (call $sock_accept (local.get $fd) (i32.const 0) (global.get $out)) (i32.const 52))
    (call $ok (call $fd_close (local.get $fd)))
    (call $remove_scratch (global.get $stage))
    (call $is (call $stat (global.get $t.scratch) (global.get $stage)) (i32.const 44)))

  ;; ---- The peer
  ;;
  ;; A connection starts with TLS, or with an S that the peer echoes before TLS starts. Then come frames, each a u32
  ;; size and bytes: a message, its three digests (the HMAC's key is "abcdef"), and its four compressed forms. When
  ;; this side has ended, the peer answers K and ends too.

  (global $k.peer i32 (i32.const 1176))          (data (i32.const 1176) "peer")
  (global $k.ca i32 (i32.const 1184))            (data (i32.const 1184) "ca")
  (global $k.protocol i32 (i32.const 1192))      (data (i32.const 1192) "protocol")
  (global $k.remote i32 (i32.const 1208))        (data (i32.const 1208) "remote")
  (global $t.abi1 i32 (i32.const 1216))          (data (i32.const 1216) "abi1")
  (global $t.s i32 (i32.const 1224))             (data (i32.const 1224) "S")
  (global $t.connect i32 (i32.const 1232))
  (data (i32.const 1232) "{'address': %, 'keep_alive': {'idle_s': 30, 'interval_s': 10, 'count': 3}}")
  (global $t.connect_tls i32 (i32.const 1312))   (data (i32.const 1312) "{'address': %, 'tls': {'ca': %, 'alpn': ['abi1']}}")
  (global $t.tls i32 (i32.const 1368))           (data (i32.const 1368) "{'verify': 'full', 'ca': %, 'alpn': ['abi1']}")

  ;; Returns whether connecting or shaking hands failed, with the cause as the result.
  (func $unready (param $fd i32) (result i32) (local $status i32)
    (loop $more
      (call $wait (i32.const 2) (local.get $fd))
      (br_if $more (i32.eqz (local.tee $status (call $net_status (local.get $fd))))))
    (if (i32.eq (local.get $status) (i32.const -1)) (then (return (i32.const 1))))
    (call $is (local.get $status) (i32.const 1))
    (call $must (call $get (call $fetched) (global.get $k.remote)))
    (i32.const 0))

  (func $send (param $fd i32) (param $p i32) (param $n i32)
    (loop $more
      (call $wait (i32.const 2) (local.get $fd))
      (call $ok (call $sock_send (local.get $fd) (call $iovec (local.get $p) (local.get $n)) (i32.const 0) (global.get $out)))
      (local.set $p (i32.add (local.get $p) (i32.load (global.get $out))))
      (br_if $more (local.tee $n (i32.sub (local.get $n) (i32.load (global.get $out)))))))

  (func $frame (param $fd i32) (param $p i32) (param $n i32)
    (i32.store (i32.const 24) (local.get $n))
    (call $send (local.get $fd) (i32.const 24) (i32.const 4))
    (call $send (local.get $fd) (local.get $p) (local.get $n)))

  ;; Returns the next byte, or 0 at the end.
  (func $receive (param $fd i32) (result i32)
    (call $wait (i32.const 1) (local.get $fd))
    (call $ok (call $sock_recv (local.get $fd) (call $iovec (global.get $buf) (i32.const 1)) (i32.const 0) (global.get $out)
      (i32.const 24)))
    (select (i32.load8_u (global.get $buf)) (i32.const 0) (i32.load (global.get $out))))

  ;; Returns whether it failed, with the cause as the result.
  (func $tell (param $upgrade i32) (param $p i32) (param $n i32) (result i32)
    (local $fd i32) (local $ca i32) (local $codec i32) (local $room i32) (local $to i32)
    (local.set $ca (call $get (global.get $properties) (global.get $k.ca)))
    (local.set $fd (call $net_connect
      (call $format (select (global.get $t.connect) (global.get $t.connect_tls) (local.get $upgrade))
        (call $get (global.get $properties) (global.get $k.peer)) (local.get $ca))))
    (if (i32.eq (local.get $fd) (i32.const -1)) (then (return (i32.const 1))))
    (if (call $unready (local.get $fd)) (then (return (i32.const 1))))
    (if (local.get $upgrade) (then
      (call $is (call $fd_read (local.get $fd) (call $iovec (global.get $buf) (i32.const 1)) (global.get $out)) (i32.const 6))  ;; EAGAIN
      (call $gives (call $fd_write (local.get $fd) (call $iovec (global.get $t.s) (i32.const 1)) (global.get $out)) (i32.const 1))
      (call $is (call $receive (local.get $fd)) (i32.const 83))
      (call $ok (call $start_tls (local.get $fd) (call $format (global.get $t.tls) (local.get $ca) (i32.const 0))))
      (if (call $unready (local.get $fd)) (then (return (i32.const 1))))))
    (call $must (call $equals (call $get (call $fetched) (global.get $k.protocol)) (global.get $t.abi1)))
    (call $frame (local.get $fd) (local.get $p) (local.get $n))
    (local.set $to (call $alloc (local.tee $room (i32.add (i32.add (local.get $n) (i32.div_u (local.get $n) (i32.const 6)))
      (i32.const 1024)))))
    (call $frame (local.get $fd) (local.get $to) (call $good (call $hash (i32.const 1) (i32.const 0) (i32.const 0)
      (local.get $p) (local.get $n) (local.get $to))))
    (call $frame (local.get $fd) (local.get $to) (call $good (call $hash (i32.const 2) (i32.const 0) (i32.const 0)
      (local.get $p) (local.get $n) (local.get $to))))
    (call $frame (local.get $fd) (local.get $to) (call $good (call $hash (i32.const 3) (global.get $t.abc) (i32.const 6)
      (local.get $p) (local.get $n) (local.get $to))))
    (loop $more
      (local.set $codec (i32.add (local.get $codec) (i32.const 1)))
      (call $is (call $compress (local.get $codec) (local.get $p) (local.get $n) (local.get $to) (i32.const 1)) (i32.const -1))
      (call $frame (local.get $fd) (local.get $to) (call $good (call $compress (local.get $codec) (local.get $p) (local.get $n)
        (local.get $to) (local.get $room))))
      (br_if $more (i32.lt_u (local.get $codec) (i32.const 4))))
    (call $ok (call $sock_shutdown (local.get $fd) (i32.const 2)))
    (call $is (call $receive (local.get $fd)) (i32.const 75))
    (call $is (call $receive (local.get $fd)) (i32.const 0))
    (call $ok (call $fd_close (local.get $fd)))
    (i32.const 0))

  ;; ---- Exports

  (global $k.properties i32 (i32.const 1416))    (data (i32.const 1416) "properties")
  (global $k.schema i32 (i32.const 1432))        (data (i32.const 1432) "schema")
  (global $k.columns i32 (i32.const 1440))       (data (i32.const 1440) "columns")
  (global $k.name i32 (i32.const 1448))          (data (i32.const 1448) "name")
  (global $k.type i32 (i32.const 1456))          (data (i32.const 1456) "type")
  (global $k.id i32 (i32.const 1464))            (data (i32.const 1464) "id")
  (global $k.stage i32 (i32.const 1472))         (data (i32.const 1472) "stage")
  (global $k.stages i32 (i32.const 1480))        (data (i32.const 1480) "stages")
  (global $k.mode i32 (i32.const 1488))          (data (i32.const 1488) "mode")
  (global $k.metadata i32 (i32.const 1496))      (data (i32.const 1496) "metadata")
  (global $k.rows i32 (i32.const 1512))          (data (i32.const 1512) "rows")
  (global $k.size i32 (i32.const 1520))          (data (i32.const 1520) "size")
  (global $k.offset i32 (i32.const 1528))        (data (i32.const 1528) "offset")
  (global $k.length i32 (i32.const 1536))        (data (i32.const 1536) "length")
  (global $t.int64 i32 (i32.const 1544))         (data (i32.const 1544) "int64")
  (global $t.varchar i32 (i32.const 1552))       (data (i32.const 1552) "varchar")
  (global $t.local i32 (i32.const 1560))         (data (i32.const 1560) "local")
  (global $t.metadata i32 (i32.const 1568))      (data (i32.const 1568) "AP8=")
  (global $t.schema i32 (i32.const 1576))
  (data (i32.const 1576) "{\"columns\": [{\"name\": \"id\", \"type\": \"int64\"}, {\"name\": \"name\", \"type\": \"varchar\"}]}")
  (global $t.described i32 (i32.const 1664))     (data (i32.const 1664) "{'schema': %}")
  (global $t.opened i32 (i32.const 1680))        (data (i32.const 1680) "{'bucketing': 'parity(id)', 'idle_ms': 10}")
  (global $t.parquet i32 (i32.const 1728))
  (data (i32.const 1728) "{'schema': %, 'format': 'parquet', 'fd': #, 'parquet': {'columns': [{'name': 'id', 'required': true}, {'name': 'name'}]}}")
  (global $t.finish i32 (i32.const 1856))        (data (i32.const 1856) "{'metadata': {'stage': %}}")
  (global $t.barrier i32 (i32.const 1888))       (data (i32.const 1888) "{'metadata': 'AP8='}")
  (global $t.decoder i32 (i32.const 1912))       (data (i32.const 1912) "{'schema': %, 'format': 'parquet', 'size': #}")
  (global $t.json i32 (i32.const 1960))          (data (i32.const 1960) "{'schema': %, 'format': 'json'}")
  (global $t.staged_log i32 (i32.const 1992))    (data (i32.const 1992) "{'msg': 'abi1 staged a file', 'rows': '#'}")
  (global $t.settled_log i32 (i32.const 2040))   (data (i32.const 2040) "abi1 settled")
  (global $t.mismatch i32 (i32.const 2056))
  (data (i32.const 2056) "{'kind': 'target_mismatch', 'message': 'the columns must be id int64 and name varchar'}")
  (global $t.missing i32 (i32.const 2144))
  (data (i32.const 2144) "{'kind': 'fatal', 'message': 'the stage $ is missing'}")

  (start $start)
  (func $start (global.set $started (i32.const 1)))

  (func $_initialize (export "_initialize")
    (global.set $started (i32.shl (global.get $started) (i32.const 1))))

  (func $sink_buffer (export "sink_buffer") (param $size i32) (result i32)
    (global.set $top (i32.const 262144))
    (call $alloc (local.get $size))
    (global.set $heap (global.get $top))
    (call $is (global.get $started) (i32.const 2)))

  ;; Frees what the last call allocated.
  (func $enter (global.set $top (global.get $heap)))

  (func $configure (param $sink i32) (local $p i32) (local $n i32)
    (call $enter)
    (local.set $p (call $get (local.get $sink) (global.get $k.properties)))
    (local.set $n (i32.sub (call $end (local.get $p)) (local.get $p)))
    (call $must (i32.lt_u (local.get $n) (i32.const 196608)))
    (memory.copy (global.get $properties) (local.get $p) (local.get $n)))

  (func $column_is (param $p i32) (param $name i32) (param $type i32) (result i32)
    (i32.and (call $equals (call $get (local.get $p) (global.get $k.name)) (local.get $name))
      (call $equals (call $get (local.get $p) (global.get $k.type)) (local.get $type))))

  (func $accept (param $sink i32) (result i32) (local $p i32)
    (call $configure (local.get $sink))
    (block $wrong
      (local.set $p (call $first (call $get (call $get (local.get $sink) (global.get $k.schema)) (global.get $k.columns))))
      (br_if $wrong (i32.eqz (call $column_is (local.get $p) (global.get $k.id) (global.get $t.int64))))
      (br_if $wrong (i32.eqz (call $column_is (local.tee $p (call $next (local.get $p))) (global.get $k.name)
        (global.get $t.varchar))))
      (br_if $wrong (call $next (local.get $p)))
      (return (i32.const 0)))
    (call $fail (call $text (global.get $t.mismatch))))

  (func $sink_validate (export "sink_validate") (param $p i32) (param $n i32) (result i32)
    (call $accept (local.get $p)))

  (func $sink_describe (export "sink_describe") (param $p i32) (param $n i32) (result i32)
    (call $configure (local.get $p))
    (call $reply (call $format (global.get $t.described) (global.get $t.schema) (i32.const 0)))
    (i32.const 0))

  (func $sink_open (export "sink_open") (param $p i32) (param $n i32) (result i32)
    (if (call $accept (local.get $p)) (then (return (i32.const 1))))
    (call $try_process)
    (drop (call $path_create_directory (i32.const 3) (call $path (global.get $t.folder) (i32.const 0))))
    (call $ok (call $stat (global.get $t.folder) (i32.const 0)))
    (call $reply (call $text (global.get $t.opened)))
    (i32.const 0))

  (func $sink_begin_epoch (export "sink_begin_epoch") (param $p i32) (param $n i32) (result i32)
    (call $enter)
    (memory.copy (global.get $stage) (call $get (local.get $p) (global.get $k.stage)) (i32.const 34))
    (call $try_files)
    (global.set $rows (i32.const 0))
    (global.set $file (call $open (global.get $t.staged) (global.get $stage) (i32.const 5) (i64.const 64)))
    (global.set $encoder (call $good (call $encoder_open (call $format (global.get $t.parquet) (global.get $t.schema)
      (global.get $file)))))
    (i32.const 0))

  ;; A row's bucket: 1 if it has an odd id, or else 0.
  (func $parity (param $batch i32) (param $row i32) (result i32) (local $node i32) (local $present i32)
    (call $is (i32.load offset=4 (local.get $batch)) (i32.const 1))
    (local.set $node (i32.add (local.get $batch) (i32.load (local.get $batch))))
    (call $is (i32.load (local.get $node)) (i32.const 4))
    (call $is (i32.load (i32.add (local.get $node) (i32.load offset=28 (local.get $batch)))) (i32.const 8))
    (call $is (i32.load8_u (i32.add (i32.add (local.get $batch) (i32.load offset=20 (local.get $batch))) (local.get $row)))
      (i32.const 1))
    (i32.and (i32.const 1) (i32.load8_u (i32.add (i32.add (local.get $batch) (i32.load offset=20 (local.get $node)))
      (i32.shl (local.get $row) (i32.const 3)))))
    (if (result i32) (local.tee $present (i32.load offset=8 (local.get $node)))
      (then (i32.shr_u (i32.load8_u (i32.add (i32.add (local.get $batch) (local.get $present))
        (i32.shr_u (local.get $row) (i32.const 3)))) (i32.and (local.get $row) (i32.const 7))))
      (else (i32.const 1)))
    (i32.and))

  ;; Replies with a run for each row.
  (func $sink_bucket (export "sink_bucket") (param $p i32) (param $n i32) (result i32) (local $row i32) (local $run i32)
    (call $enter)
    (loop $more
      (i32.store (local.tee $run (call $take (i32.const 9))) (i32.const 1))
      (i32.store offset=4 (local.get $run) (i32.const 1))
      (i32.store8 offset=8 (local.get $run) (call $parity (local.get $p) (local.get $row)))
      (local.set $row (i32.add (local.get $row) (i32.const 1)))
      (br_if $more (i32.lt_u (local.get $row) (i32.load offset=12 (local.get $p)))))
    (call $reply (global.get $heap) (i32.sub (global.get $top) (global.get $heap)))
    (i32.const 0))

  (func $sink_write (export "sink_write") (param $p i32) (param $n i32) (result i32)
    (local $row i32) (local $count i32) (local $fit i32) (local $why i32) (local $why_n i32)
    (call $enter)
    (call $is (i32.load offset=8 (local.get $p)) (local.get $n))
    (local.set $row (local.tee $count (i32.load offset=12 (local.get $p))))
    (loop $more
      (local.set $row (i32.add (local.get $row) (i32.const -1)))
      (call $is (call $parity (local.get $p) (local.get $row)) (call $parity (local.get $p) (i32.const 0)))
      (br_if $more (local.get $row)))
    (loop $more
      (local.set $fit (call $good (call $encoder_check (global.get $encoder) (local.get $p) (local.get $n) (local.get $row)
        (local.get $count))))
      (if (i32.lt_u (i32.add (local.get $row) (local.get $fit)) (local.get $count))
        (then (call $fetch) (local.set $why_n) (local.set $why)))
      (if (local.get $fit) (then (call $is (call $encoder_write (global.get $encoder) (local.get $p) (local.get $n)
        (local.get $row) (i32.add (local.get $row) (local.get $fit))) (local.get $fit))))
      (global.set $rows (i32.add (global.get $rows) (local.get $fit)))
      (if (i32.lt_u (local.tee $row (i32.add (local.get $row) (local.get $fit))) (local.get $count)) (then
        (if (call $reject_row (local.get $p) (local.get $n) (local.get $row) (local.get $why) (local.get $why_n))
          (then (return (call $fail (call $fetch)))))
        (local.set $row (i32.add (local.get $row) (i32.const 1)))
        (br_if $more (i32.lt_u (local.get $row) (local.get $count))))))
    (i32.const 0))

  (func $sink_barrier (export "sink_barrier") (param $p i32) (param $n i32) (result i32) (local $written i32)
    (call $enter)
    (call $ok (call $encoder_finish (global.get $encoder) (call $format (global.get $t.finish) (global.get $stage)
      (i32.const 0))))
    (call $fetch) (local.set $n) (local.set $written)
    (call $is (call $number (call $get (local.get $written) (global.get $k.rows))) (global.get $rows))
    (call $is (call $number (call $get (local.get $written) (global.get $k.size))) (call $size (global.get $file)))
    (call $is (i32.wrap_i64 (call $encoder_size (global.get $encoder))) (call $size (global.get $file)))
    (call $ok (call $encoder_close (global.get $encoder)))
    (call $sync_and_close (global.get $file))
    (if (call $tell (i32.const 0) (local.get $written) (local.get $n)) (then (return (call $fail (call $fetch)))))
    (if (call $tell (i32.const 1) (local.get $written) (local.get $n)) (then (return (call $fail (call $fetch)))))
    (call $log (i32.const 0) (call $format (global.get $t.staged_log) (global.get $rows) (i32.const 0)))
    (if (call $equals (call $get (local.get $p) (global.get $k.mode)) (global.get $t.local))
      (then (call $publish (global.get $stage))))
    (call $sync_folder)
    (call $reply (call $text (global.get $t.barrier)))
    (i32.const 0))

  ;; A published file is its own marker, so a repeated commit passes over it.
  (func $sink_commit (export "sink_commit") (param $p i32) (param $n i32) (result i32) (local $at i32) (local $id i32)
    (call $enter)
    (local.set $at (local.tee $p (call $first (call $get (local.get $p) (global.get $k.stages)))))
    (loop $more
      (call $must (call $equals (call $get (local.get $at) (global.get $k.metadata)) (global.get $t.metadata)))
      (local.set $id (call $get (local.get $at) (global.get $k.id)))
      (if (call $stat (global.get $t.staged) (local.get $id)) (then
        (if (call $stat (global.get $t.published) (local.get $id))
          (then (return (call $fail (call $format (global.get $t.missing) (local.get $id) (i32.const 0))))))))
      (br_if $more (local.tee $at (call $next (local.get $at)))))
    (loop $more
      (local.set $id (call $get (local.get $p) (global.get $k.id)))
      (if (call $stat (global.get $t.published) (local.get $id)) (then (call $publish (local.get $id))))
      (br_if $more (local.tee $p (call $next (local.get $p)))))
    (call $sync_folder)
    (i32.const 0))

  (func $sink_abort (export "sink_abort") (param $p i32) (param $n i32) (result i32)
    (call $enter)
    (local.set $p (call $first (call $get (local.get $p) (global.get $k.stages))))
    (loop $more (if (local.get $p) (then
      (call $gone (call $path_unlink_file (i32.const 3) (call $path (global.get $t.staged) (local.get $p))))
      (call $remove_scratch (local.get $p))
      (local.set $p (call $next (local.get $p)))
      (br $more))))
    (i32.const 0))

  (func $sink_settle (export "sink_settle") (param $p i32) (param $n i32) (result i32)
    (call $enter)
    (call $log (i32.const 0) (call $text (global.get $t.settled_log)))
    (call $ok (local.get $n))
    (i32.const 0))

  (func $sink_idle (export "sink_idle") (param $p i32) (param $n i32) (result i32)
    (call $enter)
    (call $ok (call $stat (global.get $t.folder) (i32.const 0)))
    (call $ok (local.get $n))
    (i32.const 0))

  (func $sink_drop (export "sink_drop") (param $p i32) (param $n i32) (result i32)
    (call $ok (local.get $n))
    (i32.const 0))

  ;; Prints the rows of a Parquet file, through a decoder and a JSON encoder.
  (func $print (param $fd i32)
    (local $decoder i32) (local $json i32) (local $to i32) (local $p i32) (local $n i32) (local $count i32)
    (local.set $decoder (call $good (call $decoder_open (call $format (global.get $t.decoder) (global.get $t.schema)
      (call $size (local.get $fd))))))
    (local.set $json (call $good (call $encoder_open (call $format (global.get $t.json) (global.get $t.schema) (i32.const 0)))))
    (loop $more (if (local.tee $n (call $decoder_next (local.get $decoder))) (then
      (call $enter)
      (local.set $p (call $fetched))
      (if (i32.eq (local.get $n) (i32.const -2)) (then
        (local.set $n (call $number (call $get (local.get $p) (global.get $k.length))))
        (call $gives
          (call $fd_pread (local.get $fd) (call $iovec (local.tee $to (call $alloc (local.get $n))) (local.get $n))
            (i64.extend_i32_u (call $number (call $get (local.get $p) (global.get $k.offset)))) (global.get $out))
          (local.get $n))
        (call $ok (call $decoder_feed (local.get $decoder) (local.get $to) (local.get $n)))
        (br $more)))
      (local.set $count (i32.load offset=12 (local.get $p)))
      (call $is (call $encoder_write (local.get $json) (local.get $p) (call $good (local.get $n)) (i32.const 0)
        (local.get $count)) (local.get $count))
      (loop $drain (if (local.tee $n (call $good (call $encoder_read (local.get $json) (global.get $buf) (i32.const 512)))) (then
        (call $gives (call $fd_write (i32.const 1) (call $iovec (global.get $buf) (local.get $n)) (global.get $out))
          (local.get $n))
        (br $drain))))
      (br $more))))
    (call $ok (call $encoder_close (local.get $json)))
    (call $ok (call $decoder_close (local.get $decoder)))
    (call $ok (call $fd_close (local.get $fd))))

  (func $sink_read (export "sink_read") (param $p i32) (param $n i32) (result i32) (local $folder i32) (local $cookie i64)
    (call $configure (local.get $p))
    (if (i32.eq (call $stat (global.get $t.folder) (i32.const 0)) (i32.const 44)) (then (return (i32.const 0))))
    (local.set $folder (call $open (global.get $t.folder) (i32.const 0) (i32.const 2) (i64.const 2)))
    (loop $more
      (call $ok (call $fd_readdir (local.get $folder) (global.get $buf) (i32.const 512) (local.get $cookie) (global.get $out)))
      (if (i32.load (global.get $out)) (then
        (local.set $cookie (i64.load (global.get $buf)))
        ;; The first entry's name starts at 24. Is it 32 bytes and ".parquet"?
        (if (i32.and (i32.eq (i32.load offset=16 (global.get $buf)) (i32.const 40))
          (i64.eq (i64.load offset=56 (global.get $buf)) (i64.const 0x746575717261702e))) (then
          (i32.store8 offset=23 (global.get $buf) (i32.const 34))  ;; quotes make the id a JSON string
          (i32.store16 offset=56 (global.get $buf) (i32.const 34))
          (call $print (call $open (global.get $t.published) (i32.add (global.get $buf) (i32.const 23)) (i32.const 0)
            (i64.const 2)))))
        (br $more))))
    (call $ok (call $fd_close (local.get $folder)))
    (i32.const 0)))
