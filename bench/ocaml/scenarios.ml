(* The five synthetic scenarios of the gc suite, named by their Java classes and with the same arguments.
   Integers have 63 bits here, so a checksum equals Java's modulo 2^63. *)

open Java_random

module Young_burst = struct
  type position = { x : int; y : int }
  type event = { time : int; position : position; readings : int array }

  let to_int32 value = (value lsl 31) asr 31

  let burst size start =
    Array.init size (fun i ->
        let readings = Array.make (1 + (i mod 4)) 0 in
        readings.(0) <- to_int32 start lxor i;
        { time = start + i; position = { x = i; y = size - i }; readings })

  let run size bursts =
    let add sum event = sum + (event.time mod 1024) + event.position.x + event.readings.(0) in
    let checksum = ref 0 in
    for _ = 1 to bursts do
      checksum := Array.fold_left add !checksum (burst size !checksum)
    done;
    !checksum
end

module Promotion_chain = struct
  let build length first =
    let rec grow i chain = if i = length then chain else grow (i + 1) ((first + i) :: chain) in
    grow 0 []

  let digest = List.fold_left (fun digest value -> (digest * 31) + value) 0

  let run length retained chains =
    let window = Queue.create () and checksum = ref 0 in
    for i = 0 to chains - 1 do
      Queue.push (build length (!checksum + i)) window;
      if Queue.length window > retained then checksum := !checksum + digest (Queue.pop window)
    done;
    Queue.fold (fun sum chain -> sum + digest chain) !checksum window
end

module Barrier_churn = struct
  type reading = { time : int; value : int }
  type sensor = { mutable latest : reading; mutable neighbor : sensor }

  let new_sensor _ =
    let latest = { time = 0; value = Sys.opaque_identity 0 } in
    let rec sensor = { latest; neighbor = sensor } in
    sensor

  let run count updates =
    let sensors = Array.init count new_sensor and random = Splittable.create 1 in
    let previous = ref sensors.(0) in
    for time = 1 to updates do
      let sensor = sensors.(Splittable.int random count) in
      sensor.latest <- { time; value = sensor.latest.value + (time mod 100) };
      if time mod 8 = 0 then sensor.neighbor <- !previous;
      previous := sensor
    done;
    Array.fold_left (fun sum sensor -> (sum * 31) + sensor.latest.time + sensor.neighbor.latest.value) 0 sensors
end

module Old_reuse_churn = struct
  let lengths = [| 2; 5; 12; 30; 64; 150 |]

  (* Bytes, which the collector does not scan, stand for Java's long[]. *)
  let new_block random stamp =
    let typical = lengths.(Splittable.int random (Array.length lengths)) in
    let length = typical + Splittable.int random typical in
    let block = Bytes.make (8 * length) '\000' in
    Bytes.set_int64_le block 0 (Int64.of_int stamp);
    Bytes.set_int64_le block (8 * (length - 1)) (Int64.of_int (lnot stamp * length));
    block

  let digest block =
    let word offset = Int64.to_int (Bytes.get_int64_le block offset) in
    (word 0 * 31) + word (Bytes.length block - 8)

  let run count replacements =
    let random = Splittable.create 2 and checksum = ref 0 in
    let blocks = Array.init count (new_block random) in
    for i = 0 to replacements - 1 do
      let slot = Splittable.int random count in
      checksum := !checksum + digest blocks.(slot);
      blocks.(slot) <- new_block random i
    done;
    Array.fold_left (fun sum block -> (sum * 31) + digest block) !checksum blocks
end

module Large_object_burst = struct
  let min_bytes = 256 lsl 10
  let max_bytes = 8 lsl 20
  let page_bytes = 4096

  let new_buffer length stamp =
    let buffer = Bytes.make length '\000' in
    for page = 0 to (length - 1) / page_bytes do
      Bytes.set_int8 buffer (page * page_bytes) (stamp + page)
    done;
    buffer

  let digest buffer =
    let rec from offset digest =
      if offset >= Bytes.length buffer then digest
      else from (offset + (page_bytes / 2)) ((digest * 31) + Bytes.get_int8 buffer offset)
    in
    from 0 (Bytes.length buffer)

  let run count buffers =
    let live = Array.make count Bytes.empty and random = Linear.create 3 and checksum = ref 0 in
    for i = 0 to buffers - 1 do
      let slot = Linear.int random count in
      checksum := !checksum + digest live.(slot);
      live.(slot) <- new_buffer (min_bytes + Linear.int random (max_bytes - min_bytes)) i
    done;
    Array.fold_left (fun sum buffer -> sum + digest buffer) !checksum live
end

let () =
  let argument index = int_of_string Sys.argv.(index + 2) in
  let checksum =
    match Sys.argv.(1) with
    | "YoungBurst" -> Young_burst.run (argument 0) (argument 1)
    | "PromotionChain" -> Promotion_chain.run (argument 0) (argument 1) (argument 2)
    | "BarrierChurn" -> Barrier_churn.run (argument 0) (argument 1)
    | "OldReuseChurn" -> Old_reuse_churn.run (argument 0) (argument 1)
    | "LargeObjectBurst" -> Large_object_burst.run (argument 0) (argument 1)
    | name -> failwith ("no scenario is named " ^ name)
  in
  Printf.printf "checksum %d\n" checksum
