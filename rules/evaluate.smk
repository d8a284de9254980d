# Features are also taken of two sets of real frames: `real` and the held-out `reference`.
IMAGE_SET = branch(lambda w: w.method in ("real", "reference"), then=paths.frames, otherwise=paths.manifest)


rule evaluate_features:
    input:
        images=IMAGE_SET,
    output:
        out=paths.features,
    wildcard_constraints:
        tag=r"(?!lpips\.)[\w-]+",
    params:
        **call(
            "evaluate.features:compute_features",
            watch=lambda w: model_digest(plan.network_tags[w.tag]),
            network=lambda w: plan.network_tags[w.tag],
            name=lambda w: w.method,
            split=study.evaluate.split,
            samples=study.evaluate.samples,
            shape=lambda w: plan[w].shape,
            batch_size=study.evaluate.batch_size,
        ),
    log:
        f"{LOGS}/evaluate_features/{{domain}}/{{method}}/{{tag}}.log",
    threads: cpus("evaluate_features")
    resources:
        **request("evaluate_features"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule evaluate_lpips:
    input:
        images=IMAGE_SET,
        frames=paths.frames,
    output:
        out=fill(paths.features, tag="lpips"),
    params:
        **call(
            "evaluate.features:compute_lpips",
            name=lambda w: w.method,
            split=study.evaluate.split,
            samples=study.evaluate.samples,
            shape=lambda w: plan[w].shape,
            batch_size=study.evaluate.batch_size,
        ),
    log:
        f"{LOGS}/evaluate_lpips/{{domain}}/{{method}}.log",
    threads: cpus("evaluate_lpips")
    resources:
        **request("evaluate_lpips"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule evaluate_quality:
    input:
        frames=paths.frames,
        features=lambda w: plan.feature_files(w.domain),
    output:
        out=paths.quality,
    params:
        **call(
            "evaluate.quality:score_quality",
            keys=plan.feature_keys,
            networks=study.evaluate.networks,
            split=study.evaluate.split,
            draws=study.evaluate.draws,
        ),
    log:
        f"{LOGS}/evaluate_quality/{{domain}}.log",
    threads: cpus("evaluate_quality")
    resources:
        **request("evaluate_quality"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule evaluate_segmenter:
    input:
        model=paths.run,
        labelled=lambda w: plan[w].labeller_labelled if w.model == FAST else plan[w].paths.labelled,
    output:
        out=paths.scores,
    wildcard_constraints:
        model="|".join([FAST, *get_args(Architecture)]),
    params:
        **call(
            "evaluate.segmenters:score_segmenter",
            batch_size=study.evaluate.batch_size,
            real_classes=lambda w: plan[w].members("real"),
            split=lambda w: runs.split_of(w.row),
        ),
    log:
        f"{LOGS}/evaluate_segmenter/{{domain}}/{{model}}/{{row}}/{{budget}}/{{seed}}.log",
    threads: cpus("evaluate_segmenter")
    resources:
        **request("evaluate_segmenter"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule evaluate_labeller:
    input:
        model=fill(paths.run, model=LABELLER),
        labelled=lambda w: plan[w].labeller_labelled,
        tokens=expand(paths.tokens, images=["frames", "labelled"], allow_missing=True),
    output:
        out=fill(paths.scores, model=LABELLER),
    params:
        **call(
            "evaluate.labeller:score_labeller",
            real_classes=lambda w: plan[w].members("real"),
            split=study.evaluate.split,
        ),
    log:
        f"{LOGS}/evaluate_labeller/{{domain}}/{{row}}/{{budget}}/{{seed}}.log",
    threads: cpus("evaluate_labeller")
    resources:
        **request("evaluate_labeller"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule evaluate_consistency:
    input:
        judge=fill(paths.run, **vars(runs.judge)),
        manifest=paths.manifest,
    output:
        out=paths.consistency,
    params:
        **call(
            "evaluate.segmenters:score_consistency",
            scene_classes=lambda w: plan[w].members("scenes"),
            samples=study.evaluate.samples,
            batch_size=study.evaluate.batch_size,
        ),
    log:
        f"{LOGS}/evaluate_consistency/{{domain}}/{{method}}.log",
    threads: cpus("evaluate_consistency")
    resources:
        **request("evaluate_consistency"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule evaluate_results:
    localrule: True
    input:
        quality=paths.quality,
        records=expand(paths.record, method=study.methods, allow_missing=True),
        consistency=lambda w: expand(paths.consistency, method=study.methods, **w) if plan[w].labelled else [],
        curves=lambda w: plan.curves(w.domain),
        scores=lambda w: plan.score_files(w.domain, runs.scored),
    output:
        out=paths.measurements,
    params:
        **call(
            "evaluate.results:gather_results",
            domain=lambda w: w.domain,
            classes=lambda w: list(plan[w].classes),
            runs=runs.scored,
            judge=runs.judge.model,
            trainings=lambda w: plan.trainings(w.domain),
        ),
    log:
        f"{LOGS}/evaluate_results/{{domain}}.log",
    threads: cpus("evaluate_results")
    resources:
        **request("evaluate_results"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule evaluate:
    input:
        expand(paths.measurements, domain=DOMAINS),
