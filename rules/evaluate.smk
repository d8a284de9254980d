# Features are also taken of two sets of real frames: `real` and the held-out `reference`.
IMAGE_SET = branch(lambda w: w.method in ("real", "reference"), then=FRAMES, otherwise=MANIFEST)
CONSISTENCY = f"{WORK}/consistency/{{method}}.npz"
MEASUREMENTS = f"{WORK}/results.csv"


rule evaluate_features:
    input:
        images=IMAGE_SET,
    output:
        out=f"{WORK}/features/{{method}}/{{tag}}.npy",
    wildcard_constraints:
        tag=r"(?!lpips\.)[\w-]+",
    params:
        **call(
            "evaluate.features:compute_features",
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
        frames=FRAMES,
    output:
        out=f"{WORK}/features/{{method}}/lpips.npy",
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
        frames=FRAMES,
        features=lambda w: plan.feature_files(w.domain),
    output:
        out=f"{WORK}/quality.csv",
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


rule evaluate_consistency:
    input:
        judge=lambda w: plan.run_folder(w.domain, plan.judge),
        manifest=MANIFEST,
    output:
        out=CONSISTENCY,
    params:
        **call(
            "evaluate.segmenter:score_consistency",
            architecture=plan.judge.model,
            scene_classes=lambda w: plan[w].members("scenes"),
            shape=lambda w: plan[w].shape,
            settings=study.downstream.segmenter,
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
        quality=f"{WORK}/quality.csv",
        records=expand(RECORD, method=study.methods, allow_missing=True),
        consistency=lambda w: expand(CONSISTENCY, method=study.methods, **w) if plan[w].labelled else [],
        curves=lambda w: [f"{plan[w].work}/curves/{name}" for name in plan[w].trainings],
        segmenters=lambda w: plan.run_folders(w.domain),
    output:
        out=MEASUREMENTS,
    params:
        **call(
            "evaluate.results:gather_results",
            domain=lambda w: w.domain,
            classes=lambda w: list(plan[w].classes),
            runs=plan.runs,
            trainings=lambda w: {name: plan[w].recipe(name).trainings for name in study.methods},
            split=study.evaluate.split,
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
        expand(MEASUREMENTS, domain=DOMAINS),
