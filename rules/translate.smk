rule translate_encode:
    input:
        scenes=paths.scenes,
        base=paths.base,
        colors=branch(lambda w: w.encoded == "encoded", then=COLORS_IF_ENABLED),
    output:
        out=directory(paths.encoded),
    wildcard_constraints:
        encoded="encoded|encoded_plain",
    params:
        **call(
            "translate.encode:encode_shard",
            batch_size=study.translate.batch_size,
            span=lambda w: plan[w].span(int(w.shard)),
            shape=lambda w: plan[w].shape,
            seed=study.seed,
        ),
    log:
        f"{LOGS}/translate_encode/{{domain}}/{{encoded}}/{{shard}}.log",
    threads: cpus("translate_encode")
    resources:
        **request("translate_encode"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule translate_shard:
    input:
        unpack(lambda w: plan.recipe(w).files(w.shard)),
        scenes=paths.scenes,
    output:
        out=directory(paths.shard),
    wildcard_constraints:
        method=plan.method_pattern(needs_gpu=True),
    params:
        **call(
            "translate.shard:translate_shard",
            watch=lambda w: plan.recipe(w).watched,
            batch_size=study.translate.batch_size,
            builder=lambda w: plan.recipe(w).method.builder,
            options=lambda w: plan.recipe(w).options,
            span=lambda w: plan[w].span(int(w.shard), w.method),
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


use rule translate_shard as translate_plain with:
    wildcard_constraints:
        method=plan.method_pattern(needs_gpu=False),
    log:
        f"{LOGS}/translate_plain/{{domain}}/{{method}}/{{shard}}.log",
    threads: cpus("translate_plain")
    resources:
        **request("translate_plain"),


rule translate_collect:
    input:
        shards=lambda w: expand(paths.shard, shard=range(plan[w].shard_count(w.method)), **w),
        scenes=paths.scenes,
        frames=paths.frames,
    output:
        dataset_parts(paths.dataset),
    params:
        **call(
            "datasets.assembly:collect_shards",
            method=lambda w: w.method,
            recipe=lambda w: to_jsonable_python(plan.recipe(w).record),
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


rule translate_card:
    localrule: True
    input:
        record=paths.record,
    output:
        out=paths.card,
    params:
        **call("datasets.card:write_first_card", credits=lambda w: plan.recipe(w).credits),
    log:
        f"{LOGS}/translate_card/{{domain}}/{{method}}.log",
    threads: cpus("translate_card")
    resources:
        **request("translate_card"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule translate:
    input:
        expand(paths.card, domain=DOMAINS, method=study.methods),
        expand(paths.manifest, domain=DOMAINS, method=study.methods),
        expand(fill(paths.figure, name="contact_sheet"), domain=DOMAINS),
