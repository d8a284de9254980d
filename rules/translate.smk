SHARD = f"{WORK}/shards/{{method}}/{{shard}}"
ENCODED = f"{WORK}/encoded/{{shard}}"
MANIFEST = f"{DATASET}/manifest.csv"
RECORD = f"{DATASET}/dataset.json"


rule translate_plain:
    input:
        scenes=SCENES,
        colors=branch(lambda w: w.method == "recolored", then=COLORS),
    output:
        out=directory(SHARD),
    wildcard_constraints:
        method="simulated|recolored",
    params:
        **call(
            "translate.plain:translate_plain",
            span=lambda w: plan[w].span(int(w.shard), w.method),
            seed=study.seed,
        ),
    log:
        f"{LOGS}/translate_plain/{{domain}}/{{method}}/{{shard}}.log",
    threads: cpus("translate_plain")
    resources:
        **request("translate_plain"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule translate_encode:
    input:
        scenes=SCENES,
        base=BASE,
        colors=COLORS_IF_ENABLED,
    output:
        out=directory(ENCODED),
    params:
        **call(
            "translate.encode:encode_shard",
            batch_size=study.translate.batch_size,
            span=lambda w: plan[w].span(int(w.shard)),
            shape=lambda w: plan[w].shape,
            seed=study.seed,
        ),
    log:
        f"{LOGS}/translate_encode/{{domain}}/{{shard}}.log",
    threads: cpus("translate_encode")
    resources:
        **request("translate_encode"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule translate_shard:
    input:
        scenes=SCENES,
        model=STUDENT,
        latents=ENCODED,
        colors=COLORS_IF_ENABLED,
    output:
        out=directory(SHARD),
    wildcard_constraints:
        method=r"cd\d",
    params:
        **call(
            "translate.consistency:translate_shard",
            watch=lambda w: [model_digest(name) for name in study.controlnets_in_use.values()],
            batch_size=study.translate.batch_size,
            controlnets=study.controlnets_in_use,
            span=lambda w: plan[w].span(int(w.shard), w.method),
            settings=study.translate.sampling,
            steps=lambda w: study.step_counts[w.method],
            seed=study.seed,
        ),
    log:
        f"{LOGS}/translate_shard/{{domain}}/{{method}}/{{shard}}.log",
    threads: cpus("translate_shard")
    resources:
        **request("translate_shard"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule translate_collect:
    input:
        shards=lambda w: expand(SHARD, shard=range(plan[w].shard_count(w.method)), **w),
        scenes=SCENES,
        frames=FRAMES,
    output:
        directory(f"{DATASET}/images"),
        directory(f"{DATASET}/masks"),
        f"{DATASET}/classes.json",
        RECORD,
        MANIFEST,
    params:
        **call(
            "translate.dataset:collect_shards",
            method=lambda w: w.method,
            recipe=lambda w: to_jsonable_python(plan[w].recipe(w.method)),
        ),
    log:
        f"{LOGS}/translate_collect/{{domain}}/{{method}}.log",
    threads: cpus("translate_collect")
    resources:
        **request("translate_collect"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule translate:
    input:
        expand(MANIFEST, domain=DOMAINS, method=study.methods),
        expand(f"{FIGURES}/contact_sheet.png", domain=DOMAINS),
